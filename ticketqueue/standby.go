package ticketqueue

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/store"
)

// The first waiter stands by while the holder works: it prepares its claim, and sleeps
// where the holder can wake it directly. That takes a thread and an idle lock file, so it
// lasts only some milliseconds. Behind a longer hold, it then sleeps like the others.

// standingBy counts the goroutines of this process that stand by, and so caps their threads.
var standingBy atomic.Int32

const maxStandingBy = 2

// standByFor returns whom the waiter can stand by for, and for how long. That is the only
// request ahead of it: a holder, or a waiter that is about to be one.
func (w *waiter) standByFor(view claim.View, p *progress) (*keydir.Entry, time.Duration) {
	if !w.placed || len(view.Holders)+len(view.Ahead) != 1 {
		return nil, 0
	}
	holder := view.Blockers[0]
	if holder.Mode == store.Upgrade || !w.Files().WillWake(holder) {
		return nil, 0
	}
	if p.holder == nil || !p.holder.Same(holder) {
		p.holder, p.standByUntil = holder, time.Now().Add(claim.Lifetime)
	}
	return holder, time.Until(p.standByUntil)
}

// standBy returns when the holder may have left, with the claim still prepared, or after
// limit, with nothing prepared.
func (w *waiter) standBy(ctx context.Context, holder *keydir.Entry, limit time.Duration, p *progress) error {
	defer standingBy.Add(-1)
	if others := standingBy.Add(1) - 1; others >= maxStandingBy {
		p.standByUntil = time.Time{}
		return nil
	}
	prepared, err := w.Prepare()
	if !prepared {
		p.standByUntil = time.Time{}
		return err
	}
	watch := keydir.NewWatch(w.Files())
	defer watch.Stop()
	if woken := watch.SleepOnHolder(ctx, holder, limit); woken {
		return nil
	}
	p.standByUntil = time.Time{}
	return w.Withdraw()
}

// blockersToSleepOn returns view's blockers or, in a plain queue, the request two ahead.
// That keeps us out just as well, and when it goes it is our time to stand by.
func (w *waiter) blockersToSleepOn(view claim.View) []*keydir.Entry {
	ahead := slices.Concat(view.Holders, view.Ahead)
	if !marks.CanSleep || len(view.Holders) > 1 || len(ahead) < 2 || len(view.Blockers) > 1 {
		return view.Blockers
	}
	twoAhead := ahead[len(ahead)-2:][:1]
	if twoAhead[0].Ticket == "" {
		return view.Blockers
	}
	var found []*keydir.Entry
	// After an error the usual blockers serve.
	_ = w.Files().Peek(func(k *keydir.Key) (err error) {
		k.Hasten()
		found, err = k.Blockers(w.Request().Mode, twoAhead)
		return err
	})
	if found == nil {
		return view.Blockers
	}
	return found
}
