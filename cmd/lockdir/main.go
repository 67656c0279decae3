// Lockdir runs commands under fair, crash-safe locks that need nothing but a local
// directory, and shows who holds them.
//
//	lockdir run [FLAGS] KEY [--] COMMAND...
//	lockdir status [--json] [--watch] [KEY...]
//	lockdir break KEY
//	lockdir prune
//
// See "lockdir help", or docs/command.md in the repository.
package main

import (
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/typed"
)

func main() {
	cobra.MousetrapHelpText = "" // a shortcut in Explorer may well start a job
	cmd, err := newRoot().ExecuteC()
	exit(cmd, err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "lockdir",
		Short: "Fair, crash-safe locks in a local directory",
		Long: `Run commands under fair, crash-safe locks, and see who holds them.

A key is any text. Locks live in the directory that -d names, or else $LOCKDIR,
or else one that is private to you and needs no set-up.`,
		Example: `  lockdir run backup -- rsync -a src/ dst/
  lockdir status`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	dir := new(directory)
	root.PersistentFlags().VarP(dir, "dir", "d", "keep locks in `DIR` (default $LOCKDIR, or a private directory)")
	_ = root.MarkPersistentFlagDirname("dir") // fails only for an unknown flag
	root.Flags().BoolP("version", "V", false, "print the version")
	root.AddCommand(newRun(dir), newStatus(dir), newBreak(dir), newPrune(dir))
	// After a flag, what cobra takes for a misspelt subcommand is most likely a
	// key or a program, with "run" left out.
	root.DisableSuggestions = len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "-")
	refuseUnknownTopics(root)
	return root
}

// refuseUnknownTopics makes cobra's own subcommands fail on a word that they do not
// know, where they would print some help and succeed.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion": // its arguments are checked only if it can run
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				if _, rest, err := root.Find(topic); err != nil || len(rest) > 0 {
					return usage("no help on %s", brief(strings.Join(topic, " ")))
				}
				return nil
			}
		}
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// directory is the value of --dir. Empty means the default.
type directory string

func (d *directory) String() string { return string(*d) }
func (d *directory) Type() string   { return "directory" }

// Set refuses an empty path, which is most likely an unset shell variable: falling
// back on the default would take the lock in the wrong place.
func (d *directory) Set(path string) error {
	if path == "" {
		return usage("the path is empty")
	}
	dir, err := typed.Dir(path)
	if err != nil {
		return usage("it %w", err)
	}
	*d = directory(dir)
	return nil
}

// with calls use with a Locker on the directory.
func (d *directory) with(use func(*lockdir.Locker) error, opts ...lockdir.LockerOption) error {
	var locks *lockdir.Locker
	var err error
	if *d == "" {
		locks, err = lockdir.OpenDefault(opts...)
	} else {
		locks, err = lockdir.Open(string(*d), opts...)
	}
	if err != nil {
		return err
	}
	// What a failed Close leaves behind blocks nobody, and is swept later.
	defer locks.Close() //nolint:errcheck // see above
	return use(locks)
}

// look is like with, but for a Locker that only reads. A missing directory is an
// error if the user named it, since the name may be misspelt and the key held
// elsewhere. The private one is missing only until its first use.
func (d *directory) look(use func(*lockdir.Locker) error) error {
	return d.with(func(locks *lockdir.Locker) error {
		named := *d != "" || os.Getenv(typed.DirVariable) != ""
		if named && missing(locks.Dir()) {
			return typed.RefuseDir("the lock directory %s does not exist", locks.Dir())
		}
		return use(locks)
	}, lockdir.ReadOnly())
}

// withExisting is like look, but its Locker can write. An empty Locker stands in for
// a private directory that is still missing.
func (d *directory) withExisting(use func(*lockdir.Locker) error) error {
	return d.look(func(locks *lockdir.Locker) error {
		if missing(locks.Dir()) {
			return use(lockdir.InMemory())
		}
		return d.with(use)
	})
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
