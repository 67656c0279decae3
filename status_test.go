package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

// leaveTheDead kills a process that reads "dead", and waits for "live" if that is held.
func leaveTheDead(t *testing.T, dir string) {
	doomed := testproc.Start(t, testproc.Config{Dir: dir})
	doomed.Hold(testproc.Ask{Key: "dead", Mode: "shared", Label: "holder"})
	doomed.Ask(testproc.Ask{Key: "live", Label: "waiter"})
	testproc.Eventually(t, "the child waits", func() bool {
		st, err := doomed.Status("live")
		must(t, err)
		return len(st.Waiters) == 1
	})
	doomed.Kill()
}

func TestLookingWritesNothingAndCountsNoDead(t *testing.T) {
	dir := t.TempDir()
	hold(t, open(t, dir), "live", lockdir.Label("alive"))
	leaveTheDead(t, dir)
	locks := open(t, dir)
	before, operations := testproc.Entries(dir), countOperations(t, locks.Dir())
	for key, holders := range map[string][]string{"live": {"alive"}, "dead": nil, "unknown": nil} {
		st := status(t, locks, key)
		wantLabels(t, st.Holders, holders...)
		wantLabels(t, st.Waiters)
		if held, err := locks.IsHeld(t.Context(), key); held != (holders != nil) || err != nil {
			t.Errorf("IsHeld(%q) gives %t, %v", key, held, err)
		}
	}
	wantKeys(t, locks, "live")
	operations.wantNoWrites(t)
	wantEntries(t, dir, before...)
}

func TestLookingAtANewDirectoryLeavesItEmpty(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locks := open(t, dir)
	wantKeys(t, locks)
	wantLabels(t, status(t, locks, "k").Holders)
	wantEntries(t, dir)
}

func TestStatusShowsEveryGoroutineOfItsOwnLocker(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		var readers, writers []string
		for i := range 12 { // more labels than get an entry each
			readers = append(readers, fmt.Sprint("reader ", i%11))
			hold(t, locks, "k", lockdir.Shared(), lockdir.Label(readers[i]))
		}
		for i := range 3 {
			writers = append(writers, fmt.Sprint("writer ", i))
			queue(t, locks, "k", lockdir.Label(writers[i]))
		}
		st := status(t, locks, "k")
		wantLabels(t, st.Holders, readers...)
		wantLabels(t, st.Waiters, writers...)
	})
}

func TestBreakReturnsTheHoldersOfOneKey(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		stuck, other := hold(t, locks, "k", lockdir.Label("stuck")), hold(t, locks, "other")
		first, second := queue(t, locks, "k"), queue(t, locks, "k")
		evicted, err := locks.Break(t.Context(), "k")
		must(t, err)
		wantLabels(t, evicted, "stuck")
		// The waiters keep their order, and need not wait for the release.
		must(t, errors.Join(first.granted().Release(), second.granted().Release(), other.Release()))
		wantEnd(t, stuck, lockdir.ErrLost)
	})
}

func TestABareStoreCannotBreakAndHasNothingToPrune(t *testing.T) {
	t.Parallel()
	locks := lockdir.New(struct{ store.Store }{&store.Memory{}})
	lease := hold(t, locks, "k")
	_, err := locks.Break(t.Context(), "k")
	wantError(t, err, errors.ErrUnsupported)
	if pruned, err := locks.Prune(t.Context()); pruned != (lockdir.Pruned{}) || err != nil {
		t.Errorf("Prune gives %+v, %v", pruned, err)
	}
	must(t, lease.Release())
}

func TestPruneRemovesTheDeadAndNothingElse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locks := open(t, dir)
	lease := hold(t, locks, "live")
	before := testproc.Entries(dir)
	leaveTheDead(t, dir)
	for _, want := range []lockdir.Pruned{{Requests: 2, Owners: 1, Keys: 1}, {}} {
		if pruned, err := locks.Prune(t.Context()); pruned != want || err != nil {
			t.Errorf("Prune gives %+v, %v, want %+v", pruned, err, want)
		}
		wantEntries(t, dir, before...)
	}
	must(t, lease.Release())
}

func TestPruneIsSafeUnderContention(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		ctx, pruner := bounded(t), open(t, c.Dir)
		var held [2]atomic.Bool
		var last [2]atomic.Uint64
		var working atomic.Int64
		var workers sync.WaitGroup
		for i := range 4 {
			locks := open(t, c.Dir, c.Options()...)
			working.Add(1)
			workers.Go(func() {
				defer working.Add(-1)
				for round := range 30 {
					key := (i + round) % len(held)
					if err := locks.Do(ctx, fmt.Sprint(key), func(_ context.Context, lease *lockdir.Lease) error {
						defer held[key].Store(false)
						token := uint64(lease.Token())
						wasHeld, earlier := held[key].Swap(true), last[key].Swap(token)
						if wasHeld || earlier >= token {
							return fmt.Errorf("the lease with token %d overlaps another, or follows a newer one", token)
						}
						return lease.Verify()
					}, lockdir.Label("busy")); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for working.Load() > 0 {
			if pruned, err := pruner.Prune(ctx); pruned.Requests+pruned.Owners > 0 || err != nil {
				t.Errorf("Prune gives %+v, %v, though nobody has died", pruned, err)
				break
			}
		}
		workers.Wait()
	})
}
