package lockdir

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lockdir/lockdir/store"
)

// Lease is a granted lock. It lasts until it is released or its process dies, and
// never expires. Its methods are safe for concurrent use.
type Lease struct {
	locker *Locker
	keys   []string // sorted
	claims []*store.Member
	mode   Mode
	values context.Context // the request's, for its values alone
	base   *Lease          // what an upgraded lease rests on

	// Room for the usual single key, which saves two allocations.
	oneKey   [1]string
	oneClaim [1]*store.Member

	releasing sync.Once
	mu        sync.Mutex
	cause     error // why it has ended
	extras    *extras
}

// extras is what most leases never need. The lease's mutex guards it.
type extras struct {
	ctx     context.Context
	cancels []context.CancelCauseFunc
	upgrade *upgrade
	result  error // of the release
}

// more needs l.mu.
func (l *Lease) more() *extras {
	if l.extras == nil {
		l.extras = &extras{}
	}
	return l.extras
}

// peek returns a copy of the extras.
func (l *Lease) peek() extras {
	l.mu.Lock()
	defer l.mu.Unlock()
	return *cmp.Or(l.extras, &extras{})
}

func (r *request) newLease(ctx context.Context, keys []string) *Lease {
	l := &Lease{locker: r.locker, mode: r.Mode, values: ctx}
	l.keys, l.claims = append(l.oneKey[:0], keys...), l.oneClaim[:0]
	return l
}

// leaseKey finds, in a context, the innermost lease from which it derives.
type leaseKey struct{}

func enclosing(ctx context.Context) *Lease {
	l, _ := ctx.Value(leaseKey{}).(*Lease)
	return l
}

// holds reports whether l still holds the lock that locker knows as key.
func (l *Lease) holds(locker *Locker, key string) bool {
	_, found := slices.BinarySearch(l.keys, key)
	return l.locker.scope == locker.scope && found && l.ended() == nil
}

// Token returns the fencing token.
func (l *Lease) Token() Token { return l.claims[len(l.claims)-1].Token() }

// Key returns the lease's key, or the first of them in byte order.
func (l *Lease) Key() string { return l.keys[0] }

// Mode returns how the key is held.
func (l *Lease) Mode() Mode { return l.mode }

// Context returns a context that ends with the lease. Its [context.Cause] is then
// [ErrReleased] or [ErrLost]. It has the values of the request's context, but
// does not end with that.
//
// Pass it to the work done under the lease. A request that would wait for this
// very lease then fails with [ErrDeadlock].
func (l *Lease) Context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.more().ctx == nil {
		l.extras.ctx = l.deriveLocked(context.WithoutCancel(l.values))
	}
	return l.extras.ctx
}

// derive returns a context that ends with parent or with the lease.
func (l *Lease) derive(parent context.Context) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deriveLocked(parent)
}

func (l *Lease) deriveLocked(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(context.WithValue(parent, leaseKey{}, l))
	if l.cause != nil {
		cancel(l.cause)
	} else {
		l.more().cancels = append(l.more().cancels, cancel)
	}
	return ctx
}

func (l *Lease) ended() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause
}

// end ends the lease's contexts, and its upgrade's, unless they have ended.
func (l *Lease) end(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause != nil {
		return
	}
	if l.cause = cause; l.extras == nil {
		return
	}
	for _, cancel := range l.extras.cancels {
		cancel(cause)
	}
	if l.extras.upgrade != nil {
		l.extras.upgrade.end(cause)
	}
}

func (l *Lease) lose() { l.end(ErrLost) }

// Verify looks now, without waiting for the next periodic look, and returns nil if
// the lease has been held from its grant until this call. Otherwise the error is
// [ErrLost], [ErrReleased] or the store's.
func (l *Lease) Verify() error {
	if l.base != nil {
		_ = l.base.Verify() // its loss ends this lease too
	}
	return failed("verify", l.Key(), l.verify(len(l.claims)))
}

// verify looks at the first n keys.
func (l *Lease) verify(n int) error {
	for _, claim := range l.claims[:n] {
		if err := claim.Verify(); errors.Is(err, ErrLost) {
			l.lose()
		} else if err != nil {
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
func (l *Lease) Release() error {
	l.releasing.Do(func() {
		// The work is told before the key is free.
		l.end(ErrReleased)
		err := alsoFailed(l.dropUpgrade(), l.drop())
		if errors.Is(l.ended(), ErrLost) && !errors.Is(err, ErrLost) {
			err = alsoFailed(ErrLost, err)
		}
		if err != nil {
			l.mu.Lock()
			l.more().result = &Error{Op: "release", Key: l.Key(), Mode: l.mode, Err: err}
			l.mu.Unlock()
		}
		if l.base != nil {
			l.base.downgraded()
		}
	})
	return l.peek().result
}

// drop releases the claims, the last first, so that the next caller who wants
// them all finds the rest free.
func (l *Lease) drop() (err error) {
	for _, claim := range slices.Backward(l.claims) {
		if one := claim.Release(); err == nil || !errors.Is(one, ErrLost) || !errors.Is(err, ErrLost) {
			err = alsoFailed(err, one)
		}
	}
	return err
}
