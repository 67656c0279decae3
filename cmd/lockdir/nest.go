package main

import (
	"time"

	"github.com/lockdir/lockdir/internal/deadlock"
	"github.com/lockdir/lockdir/internal/option"
)

// runsSetting tells the command of this run, and all that it starts, which runs enclose it.
func runsSetting(asked time.Time) string {
	return deadlock.RunsVariable + "=" + deadlock.EnclosingRuns().PlusThis(asked)
}

// refuseNestedTry makes even a try fail as a deadlock if an enclosing run is in its way. It
// could never succeed, so to skip the job would hide the mistake for good.
func refuseNestedTry(o *option.Set) { o.Strict = true }
