package ticketqueue

import (
	"time"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/store"
)

// A key with many slots has hundreds of files, so listing it is most of what a grant
// costs. Only step 2 of a claim needs a listing of its own. For the other looks, what the
// store's last request saw will do.

// manySlots is from how many slots on that is so. It is also how many tickets one waiter
// watches, before it watches the directory instead.
const manySlots = 16

// pool is what a store knows of a key with many slots.
type pool struct {
	full     bool          // a newcomer would have to wait
	spare    bool          // the last waiter to look left a slot for the one behind it
	lastTurn store.Arrival // of the store's own tickets
}

func (w *waiter) inPool() bool { return w.Request().Mode.Slots() > manySlots && !w.Request().Try }

// try is Try, and keeps up what the store knows of a pool.
func (w *waiter) try() (claim.View, error) {
	if !w.inPool() {
		return w.Try()
	}
	req := w.Request()
	if w.placed && w.store.pools.get(req.Key).spare {
		w.ExpectFree()
	}
	view, err := w.Try()
	w.store.pools.update(req.Key, func(p *pool) {
		p.full = view.Crowd >= req.Mode.Slots()
		if w.placed {
			p.spare = len(view.Holders)+len(view.Ahead)+1 < req.Mode.Slots()
		}
	})
	return view, err
}

// placeUnseen gives a request that has waited in memory its place in a full pool without
// a listing, and reports whether it did. A turn in the future means that the clock was set
// back, and then only a listing can tell who was first.
func (w *waiter) placeUnseen() bool {
	req := w.Request()
	if !w.inPool() || !req.Late || w.Files().Idle() {
		return false
	}
	known := w.store.pools.get(req.Key)
	if !known.full || known.lastTurn.Time().After(time.Now()) {
		return false
	}
	w.place.Rank, w.place.Turn = req.Rank, max(req.Arrival, known.lastTurn+1)
	return true
}

// poolPause is how long a waiter in a pool ignores the directory, where every step of
// every other request would wake it. It is about what those ahead need for their own
// claims, even if their slots are free.
func poolPause(view claim.View) time.Duration {
	const perDeparture, longest = 250 * time.Microsecond, 20 * time.Millisecond
	if len(view.Blockers) <= manySlots {
		return 0
	}
	departures := len(view.Holders) + len(view.Ahead) - len(view.Blockers)
	return min(time.Duration(departures)*perDeparture, longest)
}
