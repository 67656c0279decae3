package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lockdir/lockdir"
)

// watchEvery is how often status --watch looks.
const watchEvery = 200 * time.Millisecond

func newStatus(dir *directory) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [flags] [KEY...]",
		Short: "Show who holds and who waits",
		Long: `Show the holders of each KEY, or of every key in use, and its waiters in the
order in which they will be served. It writes nothing to the directory.`,
		Example: `  lockdir status
  lockdir status --watch backup
  lockdir status --json | jq -r '.[].holders[].pid'`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeBareKeys(dir),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON on one line; with --watch, a line for each change")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing changes, until interrupted")
	named := declareKeys(cmd, dir)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		keys, err := named.with(args)
		if err != nil {
			return err
		}
		return dir.look(func(locks *lockdir.Locker) error {
			if *watch {
				return follow(cmd.Context(), locks, keys, *asJSON)
			}
			now, err := survey(cmd.Context(), locks, keys)
			if err == nil {
				_, err = os.Stdout.WriteString(now.format(*asJSON))
			}
			return err
		})
	})
	return cmd
}

type keyStatus struct {
	key string
	lockdir.Status
}

// snapshot is one look at some keys.
type snapshot []keyStatus

// survey looks at the named keys, or if there are none at all that are in use.
func survey(ctx context.Context, locks *lockdir.Locker, named []string) (s snapshot, err error) {
	keys := named
	if len(named) == 0 {
		keys, err = locks.Keys(ctx)
		if err != nil {
			return nil, err
		}
	}
	for _, key := range keys {
		st, err := locks.Status(ctx, key)
		if err != nil {
			return nil, err
		}
		if len(named) > 0 || !st.Idle() {
			s = append(s, keyStatus{key, st})
		}
	}
	return s, nil
}

func (s snapshot) format(asJSON bool) string {
	if asJSON {
		return s.json()
	}
	return s.table()
}

func (s snapshot) equal(other snapshot) bool {
	return slices.EqualFunc(s, other, func(a, b keyStatus) bool { return a.key == b.key && a.Equal(b.Status) })
}

// follow redraws the table on a terminal, and elsewhere prints each change.
func follow(ctx context.Context, locks *lockdir.Locker, keys []string, asJSON bool) error {
	const clearScreen = "\x1b[H\x1b[J"
	var last snapshot
	var shown string
	for first := true; ; first = false {
		now, err := survey(ctx, locks, keys)
		if err != nil {
			return err
		}
		text, out := now.format(asJSON), ""
		columns, live := liveColumns(os.Stdout)
		switch {
		case live && !asJSON:
			if _, height, _ := term.GetSize(int(os.Stdout.Fd())); height > 0 {
				text = fit(text, columns, height)
			}
			if text != shown { // the ages change too
				out = clearScreen + text
			}
		case first, asJSON && !now.equal(last):
			out = text
		case !now.equal(last):
			out = "\n" + text
		}
		if _, err := os.Stdout.WriteString(out); err != nil {
			return err
		}
		last, shown = now, text
		time.Sleep(watchEvery)
	}
}
