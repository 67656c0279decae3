package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir"
)

func newBreak(dir *directory) *cobra.Command {
	return &cobra.Command{
		Use:   "break [flags] KEY",
		Short: "Take a key away from its holders",
		Long: `Evict the holders of KEY, without asking, and say who they were.

They learn of it within about a second, and until they stop, their work can overlap
with the next holder's. This is for a holder that hangs: a dead one frees its key
by itself.`,
		Example:               "  lockdir break backup",
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeKeys(dir),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usage("break takes one key, not %d", len(args))
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return dir.withExisting(func(locks *lockdir.Locker) error {
				evicted, err := locks.Break(cmd.Context(), args[0])
				if err == nil && len(evicted) == 0 {
					_, err = fmt.Printf("nobody holds %s\n", brief(args[0]))
				}
				for i := 0; err == nil && i < len(evicted); i++ {
					_, err = fmt.Printf("evicted %s from %s\n", evicted[i], brief(args[0]))
				}
				return err
			})
		}),
	}
}
