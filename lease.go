package lockdir

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockdir/lockdir/internal/deadlock"
	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/flock"
	"github.com/lockdir/lockdir/internal/local"
)

// Lease is a granted lock. It lasts until it is released or its process dies, and
// never expires. Its methods are safe for concurrent use.
type Lease struct {
	locker *Locker
	keys   []string         // sorted
	grants []*local.Request // one for each key
	mode   Mode
	waited time.Duration
	values context.Context // the request's, for its values alone
	base   *Lease          // what an upgraded lease rests on
	file   *flock.Lock     // nil without AlsoFlock

	releasing sync.Once
	released  error // the result of the release

	asking      sync.Once
	abandonedBy atomic.Pointer[Party] // what Abandoned found

	choosing sync.Mutex // guards slot, and is held while that is chosen
	slot     *slot

	// mu guards the fields below. It is never held across I/O, or while another is taken.
	mu      sync.Mutex
	label   string
	cause   error // why it has ended
	ctx     context.Context
	cancels []context.CancelCauseFunc // of the contexts that end with it
	upgrade *upgrade
}

// Token returns the fencing token.
func (l *Lease) Token() Token { return l.grants[len(l.grants)-1].Token() }

// Key returns the lease's key, or the first of them in byte order.
func (l *Lease) Key() string { return l.keys[0] }

// Mode returns how the key is held.
func (l *Lease) Mode() Mode { return l.mode }

// Waited returns for how long the request waited before its grant.
func (l *Lease) Waited() time.Duration { return l.waited }

// Context returns a context that ends with the lease. Its [context.Cause] then
// matches [ErrReleased] or [ErrLost]. It has the values of the request's context, but
// does not end with that.
//
// Pass it to the work done under the lease. A request that would wait for this
// very lease, or in a cycle through it, then fails with [ErrDeadlock]. For work that
// the holder does not wait for, detach it with [context.WithoutCancel].
func (l *Lease) Context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx == nil {
		l.ctx = l.deriveLocked(context.WithoutCancel(l.values))
	}
	return l.ctx
}

// derive returns a context that ends with parent or with the lease.
func (l *Lease) derive(parent context.Context) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deriveLocked(parent)
}

func (l *Lease) deriveLocked(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	if l.cause != nil {
		cancel(l.cause)
	} else {
		l.cancels = append(l.cancels, cancel)
	}
	return context.WithValue(ctx, deadlock.UnderKey{}, l)
}

func (l *Lease) ended() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause
}

// end ends the lease's contexts, and its upgrade, unless they have ended.
func (l *Lease) end(cause error) {
	l.mu.Lock()
	if l.cause == nil {
		l.cause = cause
		for _, cancel := range l.cancels {
			cancel(cause)
		}
	}
	cause = l.cause
	u := l.upgrade
	var upgraded *Lease
	if u != nil {
		upgraded = u.lease
	}
	l.mu.Unlock()

	if u != nil {
		u.cancel(cause)
	}
	if upgraded != nil {
		upgraded.end(cause)
	}
}

func (l *Lease) lose(key string) { l.end(fmt.Errorf("%w on %.80q", ErrLost, key)) }

// Verify looks now, without waiting for the next periodic look, and returns nil if
// the lease has been held from its grant until this call. Otherwise the error is
// [ErrLost], [ErrReleased] or the store's.
func (l *Lease) Verify() error {
	if l.base != nil {
		_ = l.base.Verify() // Its loss ends this lease too.
	}
	if index := l.slotLease(); index != nil && errors.Is(index.Verify(), ErrLost) {
		l.end(index.ended())
	}
	if err := l.verifyFile(); err != nil && !errors.Is(l.ended(), ErrReleased) {
		return failed("verify", l.Key(), err)
	}
	return failed("verify", l.Key(), l.verify(l.grants))
}

// verify looks at some of the lease's grants. A loss that it finds ends the lease.
func (l *Lease) verify(grants []*local.Request) error {
	for _, grant := range grants {
		if err := grant.Verify(); !errs.Only(err, ErrLost) {
			return err
		}
	}
	return l.ended()
}

// Release ends the lease. It returns [ErrLost] if the lease had been broken, so
// that the work done under it may have overlapped with another holder's. It is
// safe to repeat, and returns the same again.
//
// Releasing an upgraded lease goes back to the upgradable one. Releasing the
// upgradable one releases both.
func (l *Lease) Release() error { return l.finish(succeeded) }

// finish releases the lease, once.
func (l *Lease) finish(work outcome) error {
	l.releasing.Do(func() { l.released = l.release(work) })
	return l.released
}

func (l *Lease) release(work outcome) error {
	l.end(ErrReleased) // The work is told before the key is free.
	err := l.releaseUpgrade(work)
	if index := l.slotLease(); index != nil {
		err = errs.Join(err, index.Release())
	}
	// A loss has told the work to stop, so it may be half done on the remaining keys too.
	if work != unfinished && errors.Is(l.ended(), ErrLost) {
		work = interrupted
	}
	if work == succeeded {
		err = errs.Join(err, l.clearRecords())
	}
	err = errs.Join(err, l.drop(work))
	// An upgraded lease is also lost with the lease under it.
	if cause := l.ended(); errors.Is(cause, ErrLost) && !errors.Is(err, ErrLost) {
		err = errs.Join(&Error{Op: "release", Key: l.Key(), Mode: l.mode, Err: ErrLost}, err)
	}
	if l.base != nil {
		l.base.forgetUpgrade()
	}
	return err
}

// drop releases the file and the grants, the last first, so that the next caller who
// wants them all finds the rest free. Its error names each key that could not be
// released, and the first that was lost.
func (l *Lease) drop(work outcome) error {
	var failures []error
	var lost error
	fileErr := l.unlockFile()
	for i := len(l.grants) - 1; i >= 0; i-- {
		var err error
		if l.mode.Writes() && (work == unfinished || work == interrupted && l.grants[i].KeepsRecords()) {
			err = l.grants[i].Abandon()
		} else {
			err = l.grants[i].Release()
		}
		if err == nil {
			continue
		}
		e := &Error{Op: "release", Key: l.keys[i], Mode: l.mode, Err: err}
		if errs.Only(err, ErrLost) {
			lost = e
		} else {
			failures = append(failures, e)
		}
	}
	return errs.Join(errs.Join(failures...), lost, fileErr)
}
