package lockdir

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/local"
)

// slotKey is the key that stands for one index of a pool. Its spelling is part of the
// directory's format, so that all releases deal out the same indexes.
func slotKey(key string, index int) string {
	name, _ := filename.EncodeKey(key) // That is short, however long the key is.
	return fmt.Sprintf("locktest:slot/%d/%s", index, name)
}

// slot is a lease's index, and the lease that keeps it from the others.
type slot struct {
	index int
	lease *Lease
}

// Slot returns an index from 0 to n-1 for a lease under [Slots](n). No other live holder
// has it, and it does not change. Use it to choose one of n GPUs, ports or databases.
//
// The first call takes the lowest free index, as a key of its own. A holder that was
// broken keeps its index until it releases or dies, since it may still be using that.
// If no other comes free within two seconds, the error is [ErrBusy] and names a holder.
// For a lease in another mode, or on several keys, it is [ErrInvalid].
func (l *Lease) Slot() (int, error) {
	if l.mode.Slots() == 0 || len(l.keys) > 1 {
		return 0, failed("slot", l.Key(), fmt.Errorf("%w: only a lease on one key, with Slots, has an index", ErrInvalid))
	}
	l.choosing.Lock()
	defer l.choosing.Unlock()
	if err := l.ended(); err != nil {
		return 0, failed("slot", l.Key(), err)
	}
	if l.slot == nil {
		chosen, err := l.chooseSlot()
		if err != nil {
			return 0, err
		}
		l.slot = chosen
		context.AfterFunc(chosen.lease.Context(), func() {
			if errors.Is(chosen.lease.ended(), ErrLost) {
				l.end(chosen.lease.ended())
			}
		})
	}
	return l.slot.index, nil
}

// chooseSlot takes a free index. An index is released before its slot, so one is always
// free, but a round can still miss it while other holders come and go.
func (l *Lease) chooseSlot() (*slot, error) {
	const limit, pause = 2 * time.Second, 10 * time.Millisecond
	for began := time.Now(); ; time.Sleep(pause) {
		var err error
		for index := range l.mode.Slots() {
			var lease *Lease
			// One slot excludes as a writer does, but leaves no record that nobody would clear.
			lease, err = l.locker.Acquire(context.Background(), slotKey(l.Key(), index), Slots(1), SkipIfBusy(), Label(l.currentLabel()))
			if err == nil {
				return &slot{index, lease}, nil
			}
			if !errors.Is(err, ErrBusy) {
				return nil, err
			}
		}
		if time.Since(began) > limit || l.ended() != nil {
			return nil, err
		}
	}
}

// grantsWithSlot returns l's grants, and that of its index if it has one.
func (l *Lease) grantsWithSlot() []*local.Request {
	if index := l.slotLease(); index != nil {
		return slices.Concat(l.grants, index.grants)
	}
	return l.grants
}

// slotLease returns the lease on l's index, or nil. It waits for a Slot that is under way.
func (l *Lease) slotLease() *Lease {
	if l.mode.Slots() == 0 {
		return nil
	}
	l.choosing.Lock()
	defer l.choosing.Unlock()
	if l.slot == nil {
		return nil
	}
	return l.slot.lease
}
