package claim

import (
	"context"
	"slices"
	"time"

	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// Busy returns the [store.BusyError] that names whom the claim met in view. If
// holders are in the way, it does not go to the expense of naming waiters.
func (c *Claim) Busy(view View) error {
	met := slices.Clone(view.Holders)
	if !view.Held {
		met = append(met, view.Ahead...)
	}
	met = slices.DeleteFunc(met, func(e *keydir.Entry) bool { return !c.req.Mode.WaitsFor(e.Mode) })
	busy := &store.BusyError{}
	// The key is busy even if we cannot say with whom.
	_ = c.file.Visit(func(k *keydir.Key) error {
		busy.InTheWay = k.Describe(met)
		return nil
	})
	return busy
}

// Pause sleeps for a random time that grows with each call, so that claims which
// collided do not collide again.
func (c *Claim) Pause(ctx context.Context) error {
	const shortest, doublings = 250 * time.Microsecond, 5
	c.pauses++
	_, err := wake.Sleep(ctx, nil, c.file.Random(shortest<<min(c.pauses, doublings)))
	return err
}
