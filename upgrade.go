package lockdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lockdir/lockdir/store"
)

// upgrade is an upgradable lease's pending or granted upgrade.
type upgrade struct {
	lease   *Lease
	cancel  context.CancelCauseFunc // ends the wait
	settled chan struct{}           // closed when it is granted or withdrawn
	granted bool                    // may be read once settled
}

// end passes on the end of the upgradable lease.
func (u *upgrade) end(cause error) {
	u.lease.end(cause)
	u.cancel(cause)
}

// Upgrade waits until the other readers have left, and returns an exclusive lease
// with a newer token. It goes before every waiter, and holds back new readers
// from the moment it is asked for. Releasing the result goes back to l. If it
// fails, l is still held.
//
// It takes [Wait], [SkipIfBusy], [WaitAtMost], [Label] and [OnWait], and ignores
// modes. It fails with [ErrUpgrade] unless l is an [Upgradable] lease on one key
// that is held and has no other upgrade.
func (l *Lease) Upgrade(ctx context.Context, opts ...Option) (*Lease, error) {
	r := &request{locker: l.locker, op: "upgrade"}
	defer r.finish()
	err := r.begin(ctx, opts)
	r.Mode, r.Label = store.Upgrade, cmp.Or(r.Label, l.claims[0].Label())
	waitCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	u := &upgrade{lease: r.newLease(ctx, l.keys), cancel: cancel, settled: make(chan struct{})}
	u.lease.base = l
	if err := l.beginUpgrade(u); err != nil {
		return nil, r.fail(l.Key(), err)
	}
	defer close(u.settled)

	var claim *store.Member
	if err == nil {
		err = r.check(ctx, l.Key(), l)
	}
	if err != nil {
		err = r.fail(l.Key(), err)
	} else if claim, err = r.take(waitCtx, l.Key(), u.lease, l.claims[0]); err == nil {
		u.lease.claims = append(u.lease.claims, claim)
	}
	if errors.Is(err, ErrLost) {
		_ = l.Verify() // ends l if the loss is its own, and no mere cause of ctx
	}
	if cause := l.ended(); cause != nil {
		err = alsoFailed(r.fail(l.Key(), fmt.Errorf("%w: %w", ErrUpgrade, cause)), u.lease.drop())
	}
	if err != nil {
		l.downgraded()
		return nil, err
	}
	u.granted = true
	return u.lease, nil
}

func (l *Lease) beginUpgrade(u *upgrade) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.mode != store.Upgradable:
		return fmt.Errorf("%w: the lease is not upgradable (its mode is %s)", ErrUpgrade, l.mode)
	case len(l.keys) > 1:
		return fmt.Errorf("%w: the lease has more than one key", ErrUpgrade)
	case l.cause != nil:
		return fmt.Errorf("%w: %w", ErrUpgrade, l.cause)
	case l.more().upgrade != nil:
		return fmt.Errorf("%w: the lease is upgraded, or has an upgrade pending", ErrUpgrade)
	}
	l.more().upgrade = u
	return nil
}

func (l *Lease) downgraded() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.more().upgrade = nil
}

// dropUpgrade returns when the upgrade of a lease that has ended is gone.
func (l *Lease) dropUpgrade() error {
	u := l.peek().upgrade
	if u == nil {
		return nil
	}
	if <-u.settled; !u.granted {
		return nil
	}
	return u.lease.Release()
}
