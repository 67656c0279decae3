package lockdir_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// follow watches the key "k". Each call of until returns when the holders have the
// given labels, and returns the error if the watch ends instead.
func follow(ctx context.Context, t *testing.T, locks *lockdir.Locker) (until func(holders ...string) error) {
	updates, stop := iter.Pull2(locks.Watch(ctx, "k"))
	t.Cleanup(stop)
	var last *lockdir.Status
	return func(holders ...string) error {
		t.Helper()
		for {
			st, err, more := updates()
			if !more || err == nil && last != nil && st.Equal(*last) {
				t.Fatalf("the watch repeats %v, or has ended without an error", st)
			}
			last = &st
			if err != nil || slices.Equal(labels(st.Holders), holders) {
				return err
			}
		}
	}
}

func TestWatchFollowsAKeyWithoutTakingIt(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		ctx, cancel := context.WithCancelCause(bounded(t))
		defer cancel(nil)
		until := follow(ctx, t, locks)
		must(t, until())
		first := hold(t, locks, "k", lockdir.Label("first"))
		must(t, until("first"))
		queue(t, locks, "k", lockdir.Label("second"))
		must(t, first.Release())
		must(t, until("second"))
		cancel(errMine)
		wantError(t, until("never"), context.Canceled, errMine)
	})
}

func TestWatchSeesAnotherProcessComeAndDie(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "not yet made")
	locks := open(t, dir, lockdir.ReadOnly())
	rival := testproc.Start(t, testproc.Config{Dir: dir})
	until := follow(bounded(t), t, locks)
	var changing sync.WaitGroup
	defer changing.Wait()
	must(t, until())
	// Each change is made while the watch is asleep, or on its way to sleep.
	changing.Go(func() { rival.Ask(testproc.Ask{Key: "k", Label: "leader"}) })
	must(t, until("leader"))
	changing.Wait()
	changing.Go(rival.Kill)
	must(t, until())
}

func TestWatchOutlivesTheDirectoryAndEndsWithClose(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "locks")
	locks, other := open(t, dir), open(t, dir)
	until := follow(bounded(t), t, locks)
	lease := hold(t, other, "k", lockdir.Label("before"))
	must(t, until("before"))
	must(t, lease.Release())
	must(t, other.Close())
	must(t, os.RemoveAll(dir))
	must(t, until())
	hold(t, open(t, dir), "k", lockdir.Label("after"))
	must(t, until("after"))

	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(func() { _ = locks.Close() }) // the clean-up checks it again
	wantError(t, until("never"), lockdir.ErrClosed)
}

func TestOnWaitTellsOfTheStartAndOfEachChange(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		first := hold(t, locks, "k", lockdir.Shared(), lockdir.Label("first"))
		second := hold(t, locks, "k", lockdir.Shared(), lockdir.Label("second"))
		calls, returned := make(chan lockdir.Status, 100), make(chan error, 1)
		go func() {
			returned <- locks.Do(t.Context(), "k", func(context.Context, *lockdir.Lease) error { return nil },
				lockdir.OnWait(func(st lockdir.Status) { calls <- st }))
			close(calls) // a later call would panic
		}()
		wantLabels(t, receive(t, "the first call", calls).Holders, "first", "second")
		must(t, first.Release())
		wantLabels(t, receive(t, "the second call", calls).Holders, "second")
		must(t, second.Release())
		must(t, receive(t, "the grant", returned))
		for st := range calls {
			t.Errorf("a further call says %v", st)
		}
	})
}

func TestOnWaitIsNotCalledWithoutAWait(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		never := lockdir.OnWait(func(st lockdir.Status) { t.Errorf("called with %v", st) })
		must(t, locks.Do(t.Context(), "k", func(context.Context, *lockdir.Lease) error {
			wantError(t, refusal(locks.Acquire(t.Context(), "k", lockdir.SkipIfBusy(), never)), lockdir.ErrBusy)
			return nil
		}, never))
	})
}

func TestOnWaitMayUseTheLockerAndEndsBeforeTheRequestReturns(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		holder, ctx := hold(t, locks, "k"), bounded(t)
		var ended atomic.Bool
		must(t, locks.Do(ctx, "k", func(context.Context, *lockdir.Lease) error {
			if !ended.Load() {
				t.Error("the request returned during a call of OnWait")
			}
			return nil
		}, lockdir.Label("next"), lockdir.OnWait(func(lockdir.Status) {
			if err := holder.Release(); err != nil {
				t.Error(err)
			}
			// The grant does not wait for this call.
			for st, err := range locks.Watch(ctx, "k") {
				if err != nil || slices.Equal(labels(st.Holders), []string{"next"}) {
					ended.Store(err == nil)
					return
				}
			}
		})))
	})
}

func TestOnWaitIsCalledHoweverShortTheLimit(t *testing.T) {
	locks := lockdir.InMemory()
	held, err := locks.Acquire(t.Context(), "k")
	must(t, err)
	for i := range 2000 {
		called := false
		_, err := locks.Acquire(t.Context(), "k", lockdir.WaitAtMost(1), lockdir.OnWait(func(lockdir.Status) { called = true }))
		if !errors.Is(err, lockdir.ErrBusy) || !called {
			t.Fatalf("request %d: %v; OnWait was called: %v", i, err, called)
		}
	}
	must(t, held.Release())
}
