package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir"
)

func newPrune(dir *directory) *cobra.Command {
	return &cobra.Command{
		Use:   "prune [flags]",
		Short: "Remove what is dead or idle",
		Long: `Remove the files of dead processes and of idle keys, which ordinary use does little
by little. It is safe at any time, and never lowers a token.`,
		Example:               "  lockdir prune -d /var/lib/myapp/locks",
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return dir.withExisting(func(locks *lockdir.Locker) error {
				n, err := locks.Prune(cmd.Context())
				if err == nil {
					_, err = fmt.Printf("removed %s, %s and %s\n",
						count(n.Requests, "dead request"), count(n.Owners, "dead owner"), count(n.Keys, "idle key"))
				}
				return err
			})
		}),
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
