// Package ticketqueue is the store that decides who is next. It is package
// lockfile's claim with one more condition: no conflicting ticket is ahead.
//
// A request that cannot be granted at once posts a ticket, sleeps on the nearest
// request in its way, and claims again. Tickets decide order and never safety, so
// this store can share a directory with a lockfile store, whose requests do not
// queue, and a ticket that is lost costs at most a turn.
package ticketqueue

import (
	"context"
	"errors"
	"time"

	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
)

// patience is how long a waiter whose turn has come may stand still, as after
// Ctrl-Z or in a paused container, before those behind go first.
const patience = time.Second

// Store is a first-come, first-served [store.Store] in a directory. Apart from
// Ask, its methods are those of the [lockfile.Store] under it.
type Store struct{ *files }

type files = lockfile.Store

// Open returns the store in dir, as [lockfile.Open] does.
func Open(dir string) (*Store, error) {
	s, err := lockfile.Open(dir)
	if err != nil {
		return nil, err
	}
	return &Store{s}, nil
}

// Ask implements [store.Store].
func (s *Store) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	if req.Mode == store.Upgrade {
		return s.files.Ask(ctx, req) // it does not queue
	}
	c, err := s.Begin(ctx, req, place)
	if err != nil {
		return nil, err
	}
	view, err := c.Try()
	if c.Token() != 0 {
		return c, nil
	}
	w := &waiter{Claim: c, try: req.Try}
	if err == nil {
		err = w.enter(view)
	}
	if err != nil {
		return nil, errors.Join(err, c.Release())
	}
	return w, nil
}

// place is the queue's order. A request's turn is its arrival, but never before a
// ticket that was there first, whatever the clock says.
func place(req *store.Request, waiters []*lockfile.Entry) lockfile.Place {
	turn := req.Arrival
	if len(waiters) > 0 {
		// All came first, unless the request has waited in memory. Then only a
		// ticket from the future shows that the clock was set back.
		var now store.Arrival
		if req.Late {
			now = store.Arrive()
		}
		for _, e := range waiters {
			if e.Place.Turn > now {
				turn = max(turn, e.Place.Turn+1)
			}
		}
	}
	return lockfile.Place{Rank: req.Rank, Turn: turn}
}

// waiter is a request that was not granted at once.
type waiter struct {
	*lockfile.Claim
	try bool

	// The waiter whose turn had come at the last look, and when it will be passed.
	due      *lockfile.Entry
	deadline time.Time
}

// enter joins the queue, unless it is a try.
func (w *waiter) enter(view lockfile.View) error {
	switch {
	case view.Held:
		return w.Busy(view)
	case w.try:
		return nil
	case view.Vacant && !view.Collided:
		// Now, before our ticket changes the directory's time.
		if _, err := w.passStalled(view); err != nil {
			return err
		}
	}
	return w.Post(view)
}

// Wait implements [store.Claim].
func (w *waiter) Wait(ctx context.Context) error {
	for checked := time.Now(); w.Token() == 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		view, err := w.Try()
		switch {
		case err != nil || w.Token() != 0:
			return err
		case w.try:
			err = w.settle(ctx, view)
		case !view.Posted:
			err = w.Post(view)
		case w.due == nil && time.Since(checked) < patience/2:
			err = w.Sleep(ctx, view, time.Time{})
		default:
			// It has waited for a while. Is somebody holding things up?
			var passed bool
			checked = time.Now()
			if passed, err = w.passStalled(view); err == nil && !passed {
				err = w.Sleep(ctx, view, w.deadline)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle is a try's step. It reports busy only if the key is held, or promised to
// a waiter who is rightly waiting. A collision proves nothing, as the rival may
// withdraw too, and a waiter whose turn has come may be frozen.
func (w *waiter) settle(ctx context.Context, view lockfile.View) error {
	if view.Held {
		return w.Busy(view)
	}
	if !view.Collided {
		if passed, err := w.passStalled(view); err != nil || passed {
			return err
		}
		if w.due == nil {
			return w.Busy(view)
		}
	}
	return w.Pause(ctx)
}

// passStalled passes the first waiter if its turn has come and it has not moved.
func (w *waiter) passStalled(view lockfile.View) (passed bool, err error) {
	first, since, err := w.Due(view)
	if first == nil || err != nil {
		w.due, w.deadline = nil, time.Time{}
		return false, err
	}
	if w.due == nil || !w.due.Same(first) {
		w.due, w.deadline = first, since.Add(patience)
	}
	if time.Now().Before(w.deadline) {
		return false, nil
	}
	w.due = nil
	return true, w.Pass(first)
}
