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

// completeBareKeys offers those of the keys in use that need no -k.
func completeBareKeys(dir *directory) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		keys, directive := completeKeys(dir)(cmd, given, typed)
		return slices.DeleteFunc(keys, func(key string) bool {
			return strings.HasPrefix(key, "-") || checkBareKey(key) != nil
		}), directive
	}
}

// completable reports whether key is safe to offer. Other users may have chosen
// it, completions travel as lines, and cobra's script for bash expands them.
func completable(key string) bool {
	return key == escape(key) && !strings.ContainsAny(key, "$`\\\"'<>(){}*?[~;&|!") && !strings.HasPrefix(key, "_activeHelp_")
}

// completeRun makes run offer a key and flags, and leave the command to the shell.
func completeRun(run *cobra.Command, dir *directory) {
	if len(os.Args) < 2 || !strings.HasPrefix(os.Args[1], cobra.ShellCompRequestCmd) {
		return
	}
	run.DisableFlagParsing = false
	// Cobra offers flags after a bare word only if they can be interspersed. They
	// can until the command starts.
	run.Flags().SetInterspersed(!commandStarted(os.Args[2:]))
	// These fail only for an unknown flag.
	_ = run.RegisterFlagCompletionFunc("key", completeKeys(dir))
	for _, name := range []string{"slots", "wait", "conflict-exit-code", "label", "grace"} {
		_ = run.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	run.ValidArgsFunction = func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		// While it completes, cobra adds a "--" of its own to what it parses.
		if len(given) > 0 || cmd.Flags().Changed("key") || slices.Contains(os.Args[:len(os.Args)-1], "--") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return completeBareKeys(dir)(cmd, given, typed)
	}
}

// commandStarted reports whether words, which are "run", its arguments and the word
// being completed, include the start of the command.
func commandStarted(words []string) bool {
	if len(words) == 0 {
		return false
	}
	flags, j := trialFlags()
	flags.SetInterspersed(true)
	_ = flags.Parse(words[:len(words)-1]) // the words before an unknown flag still count
	beforeCommand := 2                    // "run" and the key
	if len(j.keys) > 0 {
		beforeCommand = 1
	}
	return flags.NArg() > beforeCommand
}
