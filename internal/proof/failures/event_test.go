//go:build linux && !lockdir_portable

package failures

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/internal/wake"
)

// The waiter runs in a bubble whose clock stands still. None of its timers can fire,
// so only an event can wake it.
func TestDeathIsNoticedByEvent(t *testing.T) {
	for name, die := range deaths {
		t.Run("holder "+name, func(t *testing.T) {
			s := newScene(t)
			holder := s.start()
			holder.Hold(exclusive)
			s.grantedWithoutTimers(func() { die(holder) })
		})
		t.Run("waiter "+name, func(t *testing.T) {
			s := newScene(t)
			s.start().Hold(shared)
			writer := s.start()
			s.queue(writer, exclusive)
			s.grantedWithoutTimers(func() { die(writer) })
		})
	}
}

// grantedWithoutTimers checks that a reader who has fallen asleep is granted the key
// after cause. Only one may run at a time: a process has one watcher.
func (s scene) grantedWithoutTimers(cause func()) {
	// These two belong outside, so waiting on them does not move the bubble's clock.
	hang, asleep := time.After(testproc.Patience), wake.New()
	defer seam.Install(seam.Hooks{Sleep: func() { wake.Send(asleep) }})()
	synctest.Test(s.T, func(t *testing.T) {
		s, begun := scene{t, s.Config}, time.Now()
		locks, err := lockdir.Open(s.Dir)
		s.must(err)
		defer func() { s.must(locks.Close()) }()
		done := make(chan error, 1)
		go func() {
			done <- locks.Do(t.Context(), key, func(context.Context, *lockdir.Lease) error { return nil }, lockdir.Shared())
		}()
		select {
		case <-asleep:
		case err := <-done:
			t.Fatalf("the reader did not wait: %v", err)
		case <-hang:
			t.Fatal("the reader never fell asleep")
		}
		cause()
		select {
		case err := <-done:
			s.must(err)
		case <-hang:
			t.Fatal("no event woke the reader")
		}
		if passed := time.Since(begun); passed != 0 {
			t.Fatalf("the clock moved by %v, so a timer may have woken the reader", passed)
		}
	})
}
