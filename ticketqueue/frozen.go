package ticketqueue

import (
	"errors"
	"time"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/keydir"
)

// patience is how long a waiter whose turn has come may stand still, as after
// Ctrl-Z or in a paused container, before those behind go first.
const patience = time.Second

// passFrozen removes the ticket of the first waiter if its turn has come and it has
// not moved for a while. That costs it its turn and nothing else: it posts the ticket
// again when it next looks.
//
// If a second waiter then stands still too, many may be frozen, and a second for each
// would add up. So all who see a stall show that they are alive, and the second pass
// goes on as far as the first waiter that has done so.
//
// It returns when to look again, or the zero time if nobody's turn has come.
func (w *waiter) passFrozen(view claim.View) (next time.Time, err error) {
	key := w.Request().Key
	err = w.Files().Visit(func(k *keydir.Key) error {
		first := k.FirstLiving(view.Ahead)
		if first < 0 || !unblocked(k, view, view.Ahead[first]) {
			w.store.stalls.forget(key)
			return nil
		}
		changed, err := k.Changed()
		if err != nil {
			return err
		}
		if view.Finishing {
			changed = time.Now() // The turn may have come long after the last change.
		}
		w.Files().ShowLife()
		stall := w.store.stalls.update(key, func(s *stall) { s.observe(view.Ahead[first], changed) })
		next = stall.since.Add(patience)
		if time.Now().Before(next) {
			return nil
		}
		w.pass(k, view.Ahead[first])
		for _, e := range view.Ahead[first+1:] {
			if !stall.followsAnother || time.Since(k.LastHeard(e)) < patience || !unblocked(k, view, e) {
				break
			}
			w.pass(k, e)
		}
		return nil
	})
	return next, err
}

// unblocked reports whether no holder is in the way of the waiter e.
func unblocked(k *keydir.Key, view claim.View, e *keydir.Entry) bool {
	blockers, err := k.Blockers(e.Mode, view.Holders)
	return blockers == nil && (err == nil || errors.Is(err, keydir.ErrVanished))
}

// pass removes e's ticket. If that is not ours to remove, as in a sticky directory,
// this request ignores it from now on.
func (w *waiter) pass(k *keydir.Key, e *keydir.Entry) {
	if err := k.RemoveTicket(e); err != nil {
		w.ignored = append(w.ignored, e)
	}
}

// stall is a waiter whose turn has come.
type stall struct {
	waiter         *keydir.Entry
	since          time.Time // when its turn came, at the latest
	followsAnother bool      // the waiter before it stood still until it was passed
}

// observe records that e's turn has come, in a directory that last changed at the given time.
func (s *stall) observe(e *keydir.Entry, changed time.Time) {
	if s.waiter != nil && s.waiter.Same(e) {
		return
	}
	now := time.Now()
	s.followsAnother = s.waiter != nil && now.Sub(s.since) >= patience
	s.waiter = e
	s.since = now.Add(-max(now.Sub(changed), 0)) // The turn came with that change, or before it.
}
