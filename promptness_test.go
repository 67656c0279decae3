package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

func TestABlockedOnWaitKeepsNobodyElseOut(t *testing.T) {
	t.Parallel()
	for _, cancelled := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			locks, unblock := lockdir.InMemory(), make(chan struct{})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			holder, result := hold(t, locks, "k"), make(chan error)
			go func() {
				result <- locks.Do(ctx, "k", func(context.Context, *lockdir.Lease) error { return nil },
					lockdir.OnWait(func(lockdir.Status) { <-unblock }))
			}()
			synctest.Wait()
			must(t, holder.Release())
			synctest.Wait()
			limit := 2 * time.Second
			if cancelled {
				cancel()
				limit = time.Millisecond
			}
			lease, err := locks.Acquire(t.Context(), "k", lockdir.WaitAtMost(limit))
			if err == nil {
				err = lease.Release()
			}
			close(unblock)
			if blocked := <-result; errors.Is(blocked, context.Canceled) != cancelled || !cancelled && blocked != nil {
				t.Errorf("the request whose OnWait blocked gives %v; it was cancelled: %t", blocked, cancelled)
			}
			must(t, err)
		})
	}
}

// slowStatus is a store whose next Status, once it is armed, waits for the test.
type slowStatus struct {
	store.Memory
	armed           atomic.Bool
	entered, resume chan struct{}
}

func (s *slowStatus) Status(ctx context.Context, key string) (store.Status, error) {
	if armed := s.armed.Swap(false); armed {
		close(s.entered)
		<-s.resume
	}
	return s.Memory.Status(ctx, key)
}

func TestReleasesAndCancelsDoNotWaitForAStatus(t *testing.T) {
	t.Parallel()
	s := &slowStatus{entered: make(chan struct{}), resume: make(chan struct{})}
	locks, ctx := lockdir.New(s), bounded(t)
	holder := hold(t, locks, "k")
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	cancelled := make(chan error, 1)
	go func() { cancelled <- refusal(locks.Acquire(waiting, "k")) }()
	testproc.Eventually(t, "it waits", func() bool { return len(status(t, locks, "k").Waiters) == 1 })

	var looking sync.WaitGroup
	defer looking.Wait()
	defer close(s.resume)
	s.armed.Store(true)
	looking.Go(func() { _, _ = locks.Status(ctx, "k") })
	receive(t, "the status begins", s.entered)

	cancel()
	wantError(t, receive(t, "the cancel", cancelled), context.Canceled)
	released := make(chan error, 1)
	go func() { released <- holder.Release() }()
	must(t, receive(t, "the release", released))
}

func TestWaitersThatAreCancelledTogetherShareOneLook(t *testing.T) {
	const waiters, mostOperations = 100, 60
	locks := open(t, t.TempDir())
	hold(t, open(t, locks.Dir()), "k", lockdir.Label("holder"))
	results := make(chan error, waiters)
	for range waiters {
		go func() { results <- refusal(locks.Acquire(t.Context(), "k")) }()
	}
	testproc.Eventually(t, "all wait", func() bool { return len(status(t, locks, "k").Waiters) == waiters })
	operations := countOperations(t, locks.Dir())
	locks.CancelWaiters(errMine)
	for range waiters {
		err := receive(t, "a waiter fails", results)
		wantError(t, err, errMine)
		wantLabels(t, details(t, err).InTheWay.Holders, "holder")
	}
	if counts, sum := operations.besides(); sum > mostOperations {
		t.Errorf("cancelling took the operations %v", counts)
	}
}

func TestTheLoserIsToldBeforeItsSuccessorIsGranted(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		breaker := locks
		if locks.Dir() != "" {
			breaker = open(t, locks.Dir()) // Its Break tells none of our leases.
		}
		for i, mode := range []lockdir.Option{lockdir.Exclusive(), lockdir.Shared(), lockdir.Slots(2)} {
			key := fmt.Sprint("key ", i)
			loser, cause := hold(t, locks, key).Context(), make(chan error, 1)
			var successor sync.WaitGroup
			successor.Go(func() {
				cause <- locks.Do(t.Context(), key, func(context.Context, *lockdir.Lease) error { return context.Cause(loser) }, mode)
			})
			testproc.Eventually(t, "it waits", func() bool { return len(status(t, locks, key).Waiters) == 1 })
			breakKey(t, breaker, key)
			err := receive(t, "the successor's grant", cause)
			wantError(t, err, lockdir.ErrLost)
			if want := fmt.Sprintf("lease lost on %q", key); err.Error() != want {
				t.Errorf("the cause is %q, want %q", err, want)
			}
			successor.Wait()
		}
	})
}

func TestAcquireAllReportsAKeyThatItCouldNotGiveBack(t *testing.T) {
	locks, errDisk := open(t, t.TempDir()), errors.New("the disk has failed")
	hold(t, locks, "c")
	all := begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
		return locks.AcquireAll(ctx, []string{"a", "b", "c"}, onWait)
	})
	breakKey(t, locks, "a")
	stuck := only(t, locks.Dir(), "keys/b/*.lock")
	var failed atomic.Bool
	intercept(t, locks.Dir(), func(op seam.Op, path string) error {
		if op == seam.Remove && path == stuck && !failed.Load() {
			failed.Store(true)
			return errDisk
		}
		return nil
	})
	all.cancel()
	all.fails(context.Canceled, lockdir.ErrLost, errDisk)
	// The key frees itself.
	must(t, locks.Do(bounded(t), "b", func(context.Context, *lockdir.Lease) error { return nil }))
}

// The clock is the bubble's, so this times no real work.
func TestALossIsNoticedWithinASecond(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		lease := hold(t, open(t, dir), "k")
		breakKey(t, open(t, dir), "k")
		broken := time.Now()
		<-lease.Context().Done()
		if took := time.Since(broken); took > time.Second {
			t.Errorf("the holder was told after %v", took)
		}
	})
}
