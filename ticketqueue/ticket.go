package ticketqueue

import (
	"slices"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/store"
)

// ahead is the queue's order, as a [claim.Ahead]. Until the request has posted a
// ticket, each call also works out afresh where that would go.
func (w *waiter) ahead(c *claim.Claim, waiters []*keydir.Entry) []*keydir.Entry {
	for _, passed := range w.ignored {
		waiters = slices.DeleteFunc(slices.Clone(waiters), passed.Same)
	}
	if !w.placed {
		w.place = placeAmong(c.Request(), c.Files().Owner, waiters)
	}
	n, _ := slices.BinarySearchFunc(waiters, w.ticket(c), keydir.ByPlace)
	return waiters[:n]
}

// ticket describes c's ticket, for comparing with others.
func (w *waiter) ticket(c *claim.Claim) *keydir.Entry {
	return &keydir.Entry{Place: w.place, Arrival: c.Request().Arrival, Owner: c.Files().Owner}
}

// placeAmong returns a newcomer's place. Its turn is its arrival, but never before a
// ticket that was there first, whatever the clock says.
func placeAmong(req *store.Request, owner string, waiters []*keydir.Entry) keydir.Place {
	if req.Nested {
		return keydir.Place{} // That is before every other.
	}
	// Every ticket was there first, unless the request has waited in memory. Then only
	// two kinds surely were: one from the future, which shows that the clock was set back,
	// and that of a goroutine which was ahead of it there.
	var firstIfAfter store.Arrival
	if req.Late && len(waiters) > 0 {
		firstIfAfter = store.Arrive()
	}
	turn := req.Arrival
	for _, e := range waiters {
		if e.Place.Turn > firstIfAfter || e.Owner == owner && e.Arrival < req.Arrival {
			turn = max(turn, e.Place.Turn+1)
		}
	}
	return keydir.Place{Rank: req.Rank, Turn: turn}
}

// needsTicket reports whether the request belongs in the queue, and is not in it. A
// try takes no place, and an upgrade goes before every waiter.
func (w *waiter) needsTicket(view claim.View) bool {
	req := w.Request()
	return !req.Try && req.Mode != store.Upgrade && view.Mine.Ticket == ""
}

// post creates the request's ticket. That stays until the release, so that those
// behind have something to sleep on. If it is removed, post puts it back in the same place.
func (w *waiter) post() error {
	files := w.Files()
	overtakes := w.placed || w.Request().Late || w.Request().Nested
	w.placed = true
	files.Place = w.place
	if w.inPool() {
		w.store.pools.update(w.Request().Key, func(p *pool) { p.lastTurn = max(p.lastTurn, w.place.Turn) })
	}
	return files.Visit(func(k *keydir.Key) error { return files.Post(k, overtakes) })
}
