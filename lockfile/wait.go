package lockfile

import (
	"context"
	"slices"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/wake"
)

// waiting is what a claim remembers between its sleeps.
type waiting struct {
	place   Place
	placed  bool // it has posted a ticket, so its place is settled
	pauses  int
	ahead   int       // how many were ahead at the last sleep
	movedAt time.Time // when that last changed
	ignored []*Entry  // waiters that were passed, but whose tickets stay
}

func (c *Claim) beginWait() *waiting {
	if c.waiting == nil {
		c.waiting = &waiting{}
	}
	return c.waiting
}

// Wait implements [store.Claim].
func (c *Claim) Wait(ctx context.Context) error {
	if c.token != 0 {
		return nil
	}
	c.beginWait()
	if c.store.restAt.within(rest) {
		if _, err := wake.Sleep(ctx, nil, rest); err != nil {
			return err
		}
	}
	// On a hot key, a waiter that every release wakes only slows down the holder.
	// So it pauses instead while the key changes hands between its looks, and if
	// this process has only just let go.
	hot := c.store.releasedAt.within(rest)
	var last *Entry
	for {
		view, err := c.Try()
		switch {
		case err != nil || c.token != 0:
			return err
		case view.Held:
			return c.Busy(view)
		}
		blocker := view.blockers[0]
		hot = hot || last != nil && !last.Same(blocker)
		if view.Collided || hot && c.base == nil && blocker.owner != c.trace.home.self {
			err = c.Pause(ctx)
		} else {
			err = c.Sleep(ctx, view, time.Time{})
		}
		if err != nil {
			return err
		}
		hot, last = false, blocker
	}
}

// Pause sleeps for a random time that grows with each call, so that claims which
// collided do not collide again.
func (c *Claim) Pause(ctx context.Context) error {
	const shortest, doublings = 250 * time.Microsecond, 5
	w := c.beginWait()
	w.pauses++
	limit := shortest << min(w.pauses, doublings)
	_, err := wake.Sleep(ctx, nil, time.Duration(c.trace.home.intN(int64(limit))))
	return err
}

// Sleep returns when somebody who blocked the claim in view may have left or
// died, when it is time to look anyway, or at the deadline unless that is zero.
// The view must be that of the last [Claim.Try], which did not grant the claim.
func (c *Claim) Sleep(ctx context.Context, view View, deadline time.Time) error {
	t := c.trace
	events := wake.New()
	watches := watches{store: c.store, c: events}
	defer watches.stop()
	for _, e := range view.blockers {
		// A ticket ahead blocks this claim for as long as it exists, and has few
		// watchers. A lock file cannot be watched: it shares its inode with all
		// of its owner's. So that takes a watch on the whole directory.
		if view.Posted && e.ticket != "" && byPlace(e, c.entry()) < 0 {
			if !watches.file(t.path(e.ticket)) {
				return ctx.Err()
			}
		} else if lock := t.path(e.lock); isGone(lock) || !watches.file(t.path("")) || isGone(lock) {
			return ctx.Err()
		}
		watches.exit(e)
	}
	limit := c.beginWait().interval(view, watches.partial)
	if !deadline.IsZero() {
		limit = min(limit, time.Until(deadline))
	}
	// Even without an event, a waiter must notice its turn before it is passed as
	// frozen. So a long sleep ends when the queue ahead has halved.
	for ; limit > lookEvery; limit -= lookEvery / 2 {
		if woken, err := wake.Sleep(ctx, events, lookEvery/2); woken || err != nil {
			return err
		}
		waiters := view.ahead[max(firstWaiter(view.ahead), 0):]
		if isGone(t.path(waiters[len(waiters)/2].ticket)) {
			return nil
		}
	}
	_, err := wake.Sleep(ctx, events, limit)
	return err
}

func isGone(path string) bool {
	_, err := fsx.Stat(path)
	return fsx.IsGone(err)
}

// interval is the time to the next look. It is short for the head of a queue that
// has to poll and is moving. It is long far back in a long queue, where a look
// costs much: all the waiters together then use a small part of a core.
func (w *waiting) interval(view View, polling bool) time.Duration {
	const (
		shortestPoll, longestPoll = time.Millisecond, 100 * time.Millisecond
		perPair, longest          = 100 * time.Microsecond, 5 * time.Second
	)
	if w.ahead != len(view.ahead) {
		w.ahead, w.movedAt = len(view.ahead), time.Now()
	}
	interval := lookEvery
	if polling {
		interval = min(shortestPoll+time.Since(w.movedAt)/8, longestPoll)
	}
	if first := firstWaiter(view.ahead); first >= 0 {
		interval = max(interval, time.Duration(len(view.ahead)-first)*time.Duration(view.size)*perPair)
	}
	return min(interval, longest)
}

func firstWaiter(ahead []*Entry) int {
	return slices.IndexFunc(ahead, func(e *Entry) bool { return e.lock == "" })
}
