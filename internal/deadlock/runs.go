package deadlock

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lockdir/lockdir/store"
)

// RunsVariable lists the calls of "lockdir run" that enclose a process, as words
// PID:FROM:TO. Such a run is the holder that has this PID, and asked between these times.
//
// It names no key and no directory. Whether a run holds a key is asked of the directory
// itself, which is right however that is spelled, and after the run has ended.
const RunsVariable = "LOCKDIR_RUNS"

const runFormat = "%d:%d:%d"

// Runs is the words of [RunsVariable].
type Runs []string

// EnclosingRuns returns those of this process.
func EnclosingRuns() Runs {
	// A test that reads a variable through package os is cached only for the same value.
	text, _ := syscall.Getenv(RunsVariable)
	return strings.Fields(text)
}

// PlusThis returns the variable's value for the command of this process, which asked for
// its keys at the given time and now has them.
func (r Runs) PlusThis(asked time.Time) string {
	// On a coarse clock, the arrivals of several keys run a little ahead of it.
	granted := time.Now().Add(time.Millisecond)
	this := fmt.Sprintf(runFormat, os.Getpid(), asked.UnixNano(), granted.UnixNano())
	return strings.Join(append(slices.Clip(r), this), " ")
}

// Holds returns the holds that the runs have on key, given its status.
func (r Runs) Holds(key string, st store.Status) (holds []Hold) {
	for _, run := range r {
		var pid int
		var from, to int64
		if _, err := fmt.Sscanf(run, runFormat, &pid, &from, &to); err != nil {
			continue
		}
		for _, p := range st.Holders {
			h, since := Hold{key, p}, p.Since.UnixNano()
			if p.PID == pid && from <= since && since <= to && !slices.Contains(holds, h) {
				holds = append(holds, h)
			}
		}
	}
	return holds
}
