package ticketqueue

import (
	"context"
	"slices"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/wake"
)

// progress is what a waiter remembers between its sleeps.
type progress struct {
	ahead     int       // how many were ahead at the last sleep
	movedAt   time.Time // when that last changed
	checkedAt time.Time // when it last looked for a frozen waiter
	passAt    time.Time // when it has to do so again; zero if it found none

	holder       *keydir.Entry // the last behind which it stood by
	standByUntil time.Time
}

func newProgress() progress { return progress{checkedAt: time.Now()} }

// sleep returns when a blocker may have left or died, or it is time to look anyway.
func (w *waiter) sleep(ctx context.Context, view claim.View, p *progress) error {
	if pause := poolPause(view); pause > 0 {
		if _, err := wake.Sleep(ctx, nil, pause); err != nil {
			return err
		}
	}
	watch := keydir.NewWatch(w.Files())
	defer watch.Stop()
	if there := w.watch(watch, w.blockersToSleepOn(view)); !there {
		return ctx.Err()
	}

	if ahead := len(view.Holders) + len(view.Ahead); ahead != p.ahead {
		p.ahead, p.movedAt = ahead, time.Now()
	}
	limit := max(watch.Interval(p.movedAt), farBackInterval(view))
	if !p.passAt.IsZero() {
		limit = min(limit, time.Until(p.passAt))
	}
	// Even without an event, a waiter must notice its turn before it is passed as
	// frozen. So a long sleep ends when the queue ahead has halved.
	const step = keydir.LookEvery / 2
	for ; limit > keydir.LookEvery; limit -= step {
		woken, err := watch.Sleep(ctx, step)
		if woken || err != nil {
			return err
		}
		middle := view.Ahead[len(view.Ahead)/2]
		if _, err := fsx.Stat(w.Files().Path(middle.Ticket)); fsx.IsGone(err) {
			return nil
		}
	}
	_, err := watch.Sleep(ctx, limit)
	return err
}

// watch arms the events of blockers, and reports false if one has gone already.
func (w *waiter) watch(watch *keydir.Watch, blockers []*keydir.Entry) bool {
	// A ticket ahead blocks us for as long as it exists, and has few watchers, so a
	// hand-off wakes one process. A ticket behind can outlast its owner's lock file. And
	// for many slots, a watch on each ticket costs more than the wake-ups that it spares.
	hasNoTicketAhead := func(e *keydir.Entry) bool {
		return !w.placed || e.Ticket == "" || keydir.ByPlace(e, w.ticket(w.Claim)) > 0
	}
	if len(blockers) > manySlots || slices.ContainsFunc(blockers, hasNoTicketAhead) {
		return watch.Directory(blockers...)
	}
	for _, e := range blockers {
		if there := watch.Ticket(e); !there {
			return false
		}
	}
	return true
}

// farBackInterval spaces out the looks of those far back in a long queue, where a
// look costs much. All the waiters together then use a small part of a core.
func farBackInterval(view claim.View) time.Duration {
	const perPair, longest = 100 * time.Microsecond, 5 * time.Second
	return min(time.Duration(len(view.Ahead))*time.Duration(view.Crowd)*perPair, longest)
}
