package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir"
)

func newBreak(dir *directory) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "break [flags] KEY",
		Short: "Take a key away from its holders",
		Long: `Evict the holders of KEY, without asking, and say who they were.

A job under "lockdir run" is stopped first, and break waits for that: if the job is
frozen, until two seconds after its --grace. Any other holder learns of it within about
a second, and until it stops, its work can overlap with the next holder's.

This is for a holder that hangs: a dead one frees its key by itself.`,
		Example:               "  lockdir break backup",
		DisableFlagsInUseLine: true,
	}
	named := declareKeys(cmd, dir)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(given) > 0 || cmd.Flags().Changed("key") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeBareKeys(dir)(cmd, given, typed)
	}
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		keys, err := named.with(args)
		if err != nil {
			return err
		}
		if len(keys) != 1 {
			return usage("break takes one key, not %d", len(keys))
		}
		return dir.withExisting(func(locks *lockdir.Locker) error {
			evicted, err := locks.Break(cmd.Context(), keys[0])
			if err == nil && len(evicted) == 0 {
				_, err = fmt.Printf("nobody holds %s\n", brief(keys[0]))
			}
			for i := 0; err == nil && i < len(evicted); i++ {
				_, err = fmt.Printf("evicted %s from %s\n", evicted[i], brief(keys[0]))
			}
			return err
		})
	})
	return cmd
}
