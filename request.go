package lockdir

import (
	"context"
	"errors"
	"time"

	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/local"
	"github.com/lockdir/lockdir/internal/option"
	"github.com/lockdir/lockdir/internal/progress"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// request is one call of Acquire, AcquireAll or Upgrade.
type request struct {
	options
	locker *Locker
	op     string
	keys   []string
	base   *Lease          // what an upgrade rests on
	caller context.Context // whose values the lease is to have

	waitsAt  time.Time     // when it first had to wait
	observed chan struct{} // closed when the calls of OnWait have ended; nil if there were none

	file      *wantedFile         // nil without AlsoFlock
	announcer *progress.Announcer // nil until a request with Announce waits
}

// errTimeUp ends a wait at the limit of WaitAtMost.
var errTimeUp = errors.New("time is up")

func (r *request) apply(opts []Option) (err error) {
	r.options, err = option.Apply(opts)
	if err != nil {
		return r.fail(r.keys[0], err)
	}
	return nil
}

// run returns a lease on all the keys, or an error and none of them. A call of OnWait
// may still be running after an error.
func (r *request) run(ctx context.Context) (granted *Lease, _ error) {
	defer func() {
		if r.announcer != nil {
			r.announcer.End(granted != nil)
		}
	}()
	// Every key is checked before any is taken.
	for _, key := range r.keys {
		if err := r.check(ctx, key); err != nil {
			return nil, r.fail(key, err)
		}
	}
	if err := r.checkFile(ctx); err != nil {
		return nil, r.fail(r.keys[0], err)
	}
	for {
		lease := &Lease{locker: r.locker, keys: r.keys, mode: r.Mode, label: r.Label, values: r.caller, base: r.base}
		kept, err := r.fill(ctx, lease)
		if kept {
			lease.waited = r.waited()
			return lease, nil
		}
		// The caller never had these grants, so it does not matter if one was lost.
		if undo := errs.Unless(ErrLost, lease.drop(givenUp)); err != nil || undo != nil {
			return nil, errs.Join(err, undo)
		}
		// If a blocked OnWait was the reason, it must not cost the request its turn twice.
		if r.onWaitRuns() {
			r.OnWait = nil
			select {
			case <-r.observed:
			case <-ctx.Done():
			}
		}
	}
}

// check refuses what could never be granted.
func (r *request) check(ctx context.Context, key string) error {
	if err := r.locker.usable(ctx); err != nil {
		return err
	}
	req := store.Request{Key: key, Mode: r.Mode, Label: r.Label}
	if r.base != nil {
		req.Mode = store.Exclusive // The queue supplies the base that an upgrade needs.
	}
	if err := req.Check(); err != nil {
		return err
	}
	return r.refuseOwn(key, nil)
}

// fill takes the lease's keys, and reports whether the caller can have it. If it cannot,
// and there is no error, the request has to start again.
func (r *request) fill(ctx context.Context, lease *Lease) (kept bool, err error) {
	if err := r.takeAll(ctx, lease); err != nil {
		return false, err
	}
	if ended := r.onWaitEnds(ctx); !ended {
		if err := wake.Ended(ctx); err != nil {
			return false, r.fail(r.keys[0], err)
		}
		return false, nil
	}
	// The token is the last key's. It was drawn when all were held, and so is newer
	// than any earlier holder's, if the others are still held now.
	earlier := lease.grants[:len(r.keys)-1]
	if r.file != nil {
		if err := r.lockFile(ctx, lease); err != nil {
			return false, r.fail(r.keys[0], err)
		}
		earlier = lease.grants // The file came after them all.
	}
	err = lease.verify(earlier)
	if !errs.Only(err, ErrLost) {
		return false, r.fail(r.keys[0], err)
	}
	return err == nil, nil
}

// takeAll gets the keys for lease, until one fails. If the store panics, nobody will have
// the lease, so it gives back the earlier keys.
func (r *request) takeAll(ctx context.Context, lease *Lease) (err error) {
	returned := false
	defer func() {
		if !returned {
			_ = lease.drop(givenUp)
		}
	}()
	for _, key := range r.keys {
		var grant *local.Request
		grant, err = r.take(ctx, key, lease)
		if err != nil {
			break
		}
		lease.grants = append(lease.grants, grant)
	}
	returned = true
	return err
}

// take gets one key for lease.
func (r *request) take(ctx context.Context, key string, lease *Lease) (*local.Request, error) {
	req := store.Request{
		Key: key, Mode: r.Mode, Label: r.Label, Rank: r.locker.config.rank(r.Mode),
		Try: r.Tries(), Grace: r.Grace, OnLoss: func() { lease.lose(key) },
	}
	base := r.nest(&req)
	grant, err := r.ask(ctx, req, base, lease)
	if err != nil && errs.Only(err, errInsideRun) {
		req.Nested, req.Rank = true, 0
		grant, err = r.ask(ctx, req, base, lease)
	}
	if err != nil && errs.Only(err, errTimeUp) {
		// It makes one whole try, so that a key is never called busy while it is free.
		req.Try = true
		return r.ask(ctx, req, base, lease)
	}
	return grant, err
}

func (r *request) ask(ctx context.Context, req store.Request, base *local.Request, lease *Lease) (*local.Request, error) {
	asked, err := r.locker.queue.Ask(ctx, req, base)
	if asked.Token() == 0 {
		err = r.checkRuns(ctx, req, err)
	}
	if err == nil && asked.Token() == 0 {
		err = r.wait(ctx, req, asked, lease)
	}
	if err == nil {
		err = wake.Ended(ctx) // A grant that races the end of its request is handed back.
	}
	if err == nil {
		return asked, nil
	}
	failure := r.explain(ctx, req.Key, asked, err)
	failure.Err = errs.Join(failure.Err, errs.Unless(ErrLost, asked.Release()))
	return nil, failure
}

// wait returns nil, or why the wait ended without a grant.
func (r *request) wait(ctx context.Context, req store.Request, asked *local.Request, lease *Lease) error {
	if r.waitsAt.IsZero() {
		r.waitsAt = time.Now()
	}
	if r.Limited && !req.Try {
		timer := time.AfterFunc(r.Limit-time.Since(r.waitsAt), func() { asked.Cancel(errTimeUp) })
		defer timer.Stop()
	}
	if r.OnWait != nil && !req.Try {
		stop := r.observe(ctx, req.Key, asked)
		defer stop()
	}
	if r.Announce != nil && !req.Try {
		r.announceKey(ctx, req.Key, asked)
	}
	if r.mayDeadlock(lease) {
		stop := r.watchForCycle(req, asked, lease)
		defer stop()
	}
	return asked.Wait()
}

// explain makes the error of a request that was not granted. It names who was in the
// way, so it runs while the request still has its place.
func (r *request) explain(ctx context.Context, key string, asked *local.Request, err error) *Error {
	if cause := wake.Ended(ctx); cause != nil && errors.Is(err, ctx.Err()) {
		err = cause
	}
	e := r.fail(key, err)
	waited := !r.waitsAt.IsZero() && !errors.Is(err, errTimeUp)
	if busy, ok := errors.AsType[*store.BusyError](err); ok {
		e.Err, e.InTheWay = ErrBusy, busy.InTheWay
	} else if waited || errors.Is(err, ErrBusy) {
		// The error stands even if nobody can be named.
		e.InTheWay, _ = asked.InTheWay(context.WithoutCancel(ctx))
	}
	return e
}

func (r *request) waited() time.Duration {
	if r.waitsAt.IsZero() {
		return 0
	}
	return time.Since(r.waitsAt)
}

func (r *request) fail(key string, err error) *Error {
	return &Error{Op: r.op, Key: key, Mode: r.Mode, Waited: r.waited(), Err: err}
}
