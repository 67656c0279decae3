package lockdir_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/lockdir/lockdir"
)

func wantSlot(t *testing.T, lease *lockdir.Lease, want int) {
	t.Helper()
	if index, err := lease.Slot(); index != want || err != nil {
		t.Fatalf("Slot gives %d, %v, want %d", index, err, want)
	}
}

func TestNoTwoHoldersHaveOneSlot(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		lockers := []*lockdir.Locker{locks, locks}
		if locks.Dir() != "" {
			lockers[1] = open(t, locks.Dir())
		}
		var taken [3]atomic.Bool
		use := func(_ context.Context, lease *lockdir.Lease) error {
			index, err := lease.Slot()
			if err != nil {
				return err
			}
			defer taken[index].Store(false)
			twice := taken[index].Swap(true)
			again, err := lease.Slot()
			if twice || again != index {
				return fmt.Errorf("the index %d is another's too (%t), or has become %d", index, twice, again)
			}
			return err
		}
		var workers sync.WaitGroup
		for i := range 6 {
			workers.Go(func() {
				for range 10 {
					if err := lockers[i%2].Do(bounded(t), "pool", use, lockdir.Slots(len(taken))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		wantKeys(t, locks)
	})
}

func TestABrokenHolderKeepsItsSlotUntilItReleases(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		locks, one := lockdir.InMemory(), lockdir.Slots(1)
		broken := hold(t, locks, "pool", one, lockdir.Label("stuck"))
		wantSlot(t, broken, 0)
		breakKey(t, locks, "pool")
		next := hold(t, locks, "pool", one)
		_, err := next.Slot()
		wantError(t, err, lockdir.ErrBusy)
		wantLabels(t, details(t, err).InTheWay.Holders, "stuck")
		wantError(t, broken.Release(), lockdir.ErrLost)
		wantSlot(t, next, 0)
	})
}

func TestALeaseIsLostWithItsSlot(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		lease := hold(t, locks, "pool", lockdir.Slots(2))
		wantSlot(t, lease, 0)
		breakKey(t, locks, "locktest:slot/0/pool")
		wantEnd(t, lease, lockdir.ErrLost)
		wantError(t, lease.Release(), lockdir.ErrLost)
	})
}

func TestOnlyAHeldLeaseOnOnePoolHasASlot(t *testing.T) {
	t.Parallel()
	locks := lockdir.InMemory()
	several, err := locks.AcquireAll(t.Context(), []string{"a", "b"}, lockdir.Slots(2))
	must(t, err)
	released := hold(t, locks, "pool", lockdir.Slots(2))
	must(t, released.Release())
	for lease, want := range map[*lockdir.Lease]error{hold(t, locks, "k"): lockdir.ErrInvalid, several: lockdir.ErrInvalid, released: lockdir.ErrReleased} {
		_, err := lease.Slot()
		wantError(t, err, want)
	}
	must(t, several.Release())
}
