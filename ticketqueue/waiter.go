package ticketqueue

import (
	"context"
	"time"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/store"
)

// waiter is a claim and its place in the queue.
type waiter struct {
	*claim.Claim
	store *Store

	place   keydir.Place
	placed  bool            // it has posted a ticket, so its place is settled
	ignored []*keydir.Entry // waiters that it has passed, but whose tickets it cannot remove

	entered *claim.View // what enter saw, until Wait has used it
}

// enter makes the first claim, and joins the queue if that is not granted.
func (w *waiter) enter() error {
	if placed := w.placeUnseen(); placed {
		return w.post()
	}
	view, err := w.try()
	switch {
	case err != nil || w.Token() != 0:
		return err
	case view.Held:
		return w.Busy(view)
	case !w.needsTicket(view):
		return nil
	case len(view.Holders) == 0 && !view.Collided:
		// Only waiters are in the way. The directory's time tells for how long they
		// have stood still, but only until our ticket changes it.
		if _, err := w.passFrozen(view); err != nil {
			return err
		}
	}
	if len(view.Holders) > 0 && len(view.Blockers) == 1 {
		w.entered = new(view)
	}
	return w.post()
}

// Wait implements [store.Claim]. A wake-up is never a grant: each round claims anew.
func (w *waiter) Wait(ctx context.Context) error {
	progress := newProgress()
	// Whoever was in the way at the first look is worth sleeping on without a second,
	// since a sleep returns at once if they have gone.
	if view := w.entered; view != nil {
		w.entered = nil
		if err := w.await(ctx, *view, &progress); err != nil {
			return err
		}
	}
	for w.Token() == 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		view, err := w.try()
		switch {
		case err != nil || w.Token() != 0:
			return err
		case w.Request().Try:
			err = w.settle(ctx, view)
		case w.needsTicket(view):
			err = w.post()
		default:
			err = w.await(ctx, view, &progress)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle is a try's round. It reports busy only if the key is held, or promised to
// a waiter who is rightly waiting. A collision proves nothing, as the rival may
// withdraw too, and a waiter whose turn has come may be frozen.
func (w *waiter) settle(ctx context.Context, view claim.View) error {
	if view.Held {
		return w.Busy(view)
	}
	if !view.Collided {
		next, err := w.passFrozen(view)
		if err != nil {
			return err
		}
		if next.IsZero() {
			return w.Busy(view)
		}
	}
	return w.Pause(ctx)
}

// await is the round of a request that has its place. Now and then it checks whether
// a frozen waiter is holding up the queue, and then it sleeps.
func (w *waiter) await(ctx context.Context, view claim.View, p *progress) error {
	if !p.passAt.IsZero() || time.Since(p.checkedAt) >= patience/2 {
		next, err := w.passFrozen(view)
		if err != nil {
			return err
		}
		p.checkedAt, p.passAt = time.Now(), next
	}
	if holder, limit := w.standByFor(view, p); limit > 0 {
		return w.standBy(ctx, holder, limit, p)
	}
	return w.sleep(ctx, view, p)
}

// Share implements [store.Sharer]. The newcomer yields to every ticket that is ahead
// of its own place, so goroutines cannot starve another process.
func (w *waiter) Share(req store.Request) store.Claim {
	// A slot that was waited for is most likely wanted by other processes still, and to
	// find that out would take a listing of their whole queue.
	if w.placed && w.inPool() {
		return nil
	}
	next := &waiter{store: w.store}
	next.Claim = w.Pass(req, next.ahead)
	if next.Claim == nil {
		return nil
	}
	return next
}
