package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lockdir/lockdir"
)

// runsVariable lists the runs that enclose a process, as words PID:FROM:TO. Such a
// run is the holder that has this PID, and that asked between these times.
//
// It names no key and no directory. Whether a run holds a key is asked of the
// directory itself, which is right however that is spelled, and after the run has
// ended.
const runsVariable = "LOCKDIR_RUNS"

const runFormat = "%d:%d:%d"

var errNested = errors.New("an enclosing lockdir run holds it, and locks are not re-entrant")

type runs []string

func enclosingRuns() runs { return strings.Fields(os.Getenv(runsVariable)) }

// plusThis returns the variable's value for the command of this run.
func (r runs) plusThis(asked time.Time) string {
	// On a coarse clock, the arrivals of several keys run a little ahead of it.
	granted := time.Now().Add(time.Millisecond)
	this := fmt.Sprintf(runFormat, os.Getpid(), asked.UnixNano(), granted.UnixNano())
	return strings.Join(append(r, this), " ")
}

func (r runs) include(holder lockdir.Party) bool {
	return slices.ContainsFunc(r, func(run string) bool {
		var pid int
		var from, to int64
		_, err := fmt.Sscanf(run, runFormat, &pid, &from, &to)
		since := holder.Since.UnixNano()
		return err == nil && pid == holder.PID && from <= since && since <= to
	})
}

// refuse fails with errNested if one of r holds one of keys. The modes make no
// difference: even a reader inside a reader hangs for good as soon as a writer
// queues between them.
func (r runs) refuse(ctx context.Context, locks *lockdir.Locker, keys []string) error {
	if len(r) == 0 {
		return nil
	}
	for _, key := range keys {
		st, err := locks.Status(ctx, key)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(st.Holders, r.include); i >= 0 {
			return fmt.Errorf("nested run on %s would deadlock: %w: %s", brief(key), errNested, st.Holders[i])
		}
	}
	return nil
}
