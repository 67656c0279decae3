package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir"
)

// completeKeys offers the keys in use.
func completeKeys(dir *directory) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		var keys []string
		_ = dir.with(func(locks *lockdir.Locker) (err error) { // an error leaves nothing to offer
			keys, err = locks.Keys(cmd.Context())
			return err
		}, lockdir.ReadOnly())
		return slices.DeleteFunc(keys, func(key string) bool {
			return !strings.HasPrefix(key, typed) || slices.Contains(given, key) || !completable(key)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completable reports whether key is safe to offer. Other users may have chosen
// it, completions travel as lines, and cobra's script for bash expands them.
func completable(key string) bool {
	return key == escape(key) && !strings.ContainsAny(key, "$`\\\"'<>(){}*?[~;&|!") && !strings.HasPrefix(key, "_activeHelp_")
}

// completeRun makes run offer keys and flags up to the "--", and leave the command
// to the shell.
func completeRun(run *cobra.Command, dir *directory) {
	if len(os.Args) < 2 || !strings.HasPrefix(os.Args[1], cobra.ShellCompRequestCmd) {
		return
	}
	run.Flags().SetInterspersed(true) // or cobra offers no flag after a key
	// These fail only for an unknown flag.
	_ = run.RegisterFlagCompletionFunc("key", completeKeys(dir))
	for _, name := range []string{"slots", "wait", "conflict-exit-code", "label", "grace"} {
		_ = run.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	run.ValidArgsFunction = func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		// While it completes, cobra adds a "--" of its own to what it parses.
		if slices.Contains(os.Args[:len(os.Args)-1], "--") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		keys, directive := completeKeys(dir)(cmd, given, typed)
		if len(given) > 0 || cmd.Flags().Changed("key") {
			directive = cobra.ShellCompDirectiveDefault // it may be the command: files, if no key matches
		}
		return keys, directive
	}
}
