package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/lockdir/lockdir"
)

// A process that is no child of this one ends without an event, so it is polled:
// often at first, and then less and less.
const (
	shortestPoll = 10 * time.Millisecond
	longestPoll  = 500 * time.Millisecond
)

// supervise runs the command, and returns when the lease may be released. The
// result is the command's, and never nil.
func (j *job) supervise(lease *lockdir.Lease, env []string, signals <-chan os.Signal) error {
	c, err := j.start(lease, env)
	if err != nil {
		return err
	}
	defer c.close()
	held := lease.Context()
	for c.running() && held.Err() == nil {
		c.attend(held, signals)
	}
	if held.Err() == nil && c.cutShort(signals) {
		j.awaitDescendants(c, lease, signals)
	}
	if held.Err() != nil {
		c.terminate(time.Duration(j.grace), signals)
	}
	return c.outcome()
}

// awaitDescendants returns when the processes that the command left behind have
// ended, or the lease is lost. A shell that is killed does not take the step that
// it was running with it, and that step still relies on the lock.
func (j *job) awaitDescendants(c *child, lease *lockdir.Lease, signals <-chan os.Signal) {
	held := lease.Context()
	began := time.Now()
	silent := j.quiet
	heir := 0
	for pause := shortestPoll; held.Err() == nil; pause = min(2*pause, longestPoll) {
		pid, found := c.survivor()
		if !found {
			return
		}
		if pid != 0 && pid != heir {
			// Whoever finds this process slow to end may kill it next.
			heir = pid
			_ = lease.HandTo(heir) // if that fails, the descriptor still keeps the lease
		}
		if !silent && time.Since(began) > time.Second {
			silent = true
			example := ""
			if pid != 0 {
				example = fmt.Sprintf(" (pid %d)", pid)
			}
			say("%sthe command has ended; keeping %s until what it started has ended too%s\n", prefix, j.names(), example)
		}
		c.attendFor(held, pause, signals)
	}
}

// attendFor is attend with a time limit.
func (c *child) attendFor(ctx context.Context, limit time.Duration, signals <-chan os.Signal) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c.attend(ctx, signals)
}
