package lockdir

import (
	"context"
	"errors"
	"time"

	"github.com/lockdir/lockdir/internal/option"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// request is one call of Acquire, AcquireAll or Upgrade.
type request struct {
	options
	locker  *Locker
	op      string
	era     *era
	waitsAt time.Time // when it first had to wait

	observed chan struct{} // closed when the calls of OnWait have ended
}

// errTimeUp ends a wait at the limit of WaitAtMost.
var errTimeUp = errors.New("time is up")

func (r *request) begin(ctx context.Context, opts []Option) (err error) {
	r.era = r.locker.era.Load()
	if r.options, err = option.Apply(opts); err != nil {
		return err
	}
	return r.locker.usable(ctx)
}

// check refuses what could never be granted. An upgrade does not wait for base.
func (r *request) check(ctx context.Context, key string, base *Lease) error {
	req := store.Request{Key: key, Mode: r.Mode, Label: r.Label}
	if base != nil {
		req.Base = base.claims[0]
	}
	if err := req.Check(); err != nil {
		return err
	}
	if r.Tries() {
		return nil // a try finds its own caller busy, like anybody else
	}
	var own []Mode
	for outer := enclosing(ctx); outer != nil; outer = enclosing(outer.values) {
		if outer != base && outer.holds(r.locker, key) {
			own = append(own, outer.mode)
		}
	}
	if store.Blockers(r.Mode, own, func(m Mode) Mode { return m }) != nil {
		return ErrDeadlock
	}
	return nil
}

func (r *request) fail(key string, err error) *Error {
	e := &Error{Op: r.op, Key: key, Mode: r.Mode, Err: err}
	if !r.waitsAt.IsZero() {
		e.Waited = time.Since(r.waitsAt)
	}
	return e
}

// take gets one key for lease.
func (r *request) take(ctx context.Context, key string, lease *Lease, base store.Claim) (*store.Member, error) {
	req := store.Request{
		Key: key, Mode: r.Mode, Label: r.Label, Rank: r.locker.config.rank(r.Mode),
		Try: r.Tries(), Base: base, OnLoss: lease.lose,
	}
	claim, err := r.ask(ctx, &req)
	if errors.Is(err, errTimeUp) {
		// One whole try, so that a key is never called busy while it is free.
		req.Try, req.Arrival = true, 0
		claim, err = r.ask(ctx, &req)
	}
	return claim, err
}

func (r *request) ask(ctx context.Context, req *store.Request) (*store.Member, error) {
	claim, err := r.locker.queue.Join(ctx, req)
	if err != nil {
		return nil, r.explain(ctx, req, err)
	}
	if claim.Token() == 0 {
		err = r.wait(ctx, req, claim)
	}
	// A grant that races the end of its request is handed back.
	if err == nil {
		err = wake.Ended(ctx)
	}
	if err == nil {
		return claim, nil
	}
	failure := r.explain(ctx, req, err) // while it still has its place
	failure.Err = alsoFailed(failure.Err, unlessLost(claim.Release()))
	return nil, failure
}

// wait returns nil, or why the wait ended without a grant.
func (r *request) wait(ctx context.Context, req *store.Request, claim *store.Member) error {
	if r.waitsAt.IsZero() {
		r.waitsAt = time.Now()
	}
	era := r.era
	// Most of a crowd waits in memory until it inherits the key, and is spared the
	// cost of a context.
	if sent := claim.Sent(); sent != nil && !r.Limited && r.OnWait == nil {
		select {
		case <-sent:
		case <-ctx.Done():
		case <-era.Done():
		}
		if claim.Token() != 0 && era.Err() == nil {
			return nil
		}
	}
	waitCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(era, func() { cancel(context.Cause(era)) })()
	if r.Limited && !req.Try {
		timer := time.AfterFunc(r.Limit-time.Since(r.waitsAt), func() { cancel(errTimeUp) })
		defer timer.Stop()
	}
	if r.OnWait != nil && !req.Try {
		r.observe(waitCtx, *req)
	}
	err := claim.Wait(waitCtx)
	switch {
	case era.Err() != nil:
		return context.Cause(era)
	case err != nil && waitCtx.Err() != nil && ctx.Err() == nil:
		return context.Cause(waitCtx)
	}
	return err
}

// explain makes the error of a request that the store did not grant, and names
// who was in its way.
func (r *request) explain(ctx context.Context, req *store.Request, err error) *Error {
	if cause := wake.Ended(ctx); cause != nil && errors.Is(err, ctx.Err()) {
		err = cause
	}
	e := r.fail(req.Key, err)
	if busy, ok := errors.AsType[*store.BusyError](err); ok {
		e.Err, e.InTheWay = ErrBusy, busy.InTheWay
	} else if errors.Is(err, ErrBusy) || !r.waitsAt.IsZero() && !errors.Is(err, errTimeUp) {
		// The error stands even if nobody can be named.
		e.InTheWay, _ = r.locker.queue.InTheWay(context.WithoutCancel(ctx), req)
	}
	return e
}

// observe calls OnWait until ctx ends. The calls run beside the wait, so a slow
// one cannot hold up the queue.
func (r *request) observe(ctx context.Context, req store.Request) {
	l, onWait := r.locker, r.OnWait
	// The first look is made before the grant can come, and even if a short limit has
	// passed already, so that it is never missed.
	st, err := l.queue.InTheWay(context.WithoutCancel(ctx), &req)
	earlier, done := r.observed, make(chan struct{})
	r.observed = done
	l.observers.Add(1)
	go func() {
		defer close(done)
		defer l.observers.Add(-1)
		if earlier != nil {
			<-earlier
		}
		for err == nil {
			if !st.Idle() {
				onWait(st)
			}
			// However many observe, together they use a small part of a core.
			pause := 10*time.Millisecond + time.Duration(l.observers.Load())*500*time.Microsecond
			st, err = l.next(ctx, req.Key, st, pause, func() (Status, error) { return l.queue.InTheWay(ctx, &req) })
		}
	}()
}

// finish waits for the last call of OnWait.
func (r *request) finish() {
	if r.observed != nil {
		<-r.observed
	}
}
