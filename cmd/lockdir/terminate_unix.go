//go:build unix

package main

import (
	"context"
	"os"
	"syscall"
	"time"
)

// terminate ends the command and its descendants, and returns when they have gone.
// A shell that got SIGTERM alone would leave its work running without the lock.
func (c *child) terminate(grace time.Duration, signals <-chan os.Signal) {
	signalAll := func(sig syscall.Signal) {
		c.signal(sig)
		c.family.signal(sig)
	}
	c.family.refresh(c)
	signalAll(syscall.SIGTERM)
	signalAll(syscall.SIGCONT) // a stopped process cannot act on it
	deadline := time.Now().Add(grace)
	for pause := shortestPoll; ; pause = min(2*pause, longestPoll) {
		if left := time.Until(deadline); left > 0 {
			c.attendFor(context.Background(), min(pause, left), signals)
		} else {
			// This is repeated, since a process may start another just before it dies.
			signalAll(syscall.SIGKILL)
			c.attendFor(context.Background(), pause, signals)
		}
		if !c.running() {
			c.witness.stop() // or it would count as unlisted
		}
		c.family.refresh(c)
		if !c.running() && len(c.family.members) == 0 && !c.family.hasUnlisted(c) {
			return
		}
	}
}
