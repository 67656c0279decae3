package lockdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/store"
)

// upgrade is an upgradable lease's pending or granted upgrade.
type upgrade struct {
	cancel  context.CancelCauseFunc // ends the wait
	settled chan struct{}           // closed when it is granted or withdrawn
	lease   *Lease                  // nil until the grant; the upgradable lease's mutex guards it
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
	r := request{locker: l.locker, op: "upgrade", keys: l.keys, base: l, caller: ctx}
	if err := r.apply(opts); err != nil {
		return nil, err
	}
	r.Mode, r.Label = store.Upgrade, cmp.Or(r.Label, l.currentLabel())
	// The wait for OnWait comes last, since that may be releasing l, and so waiting for us.
	defer r.awaitOnWait()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	u := &upgrade{cancel: cancel, settled: make(chan struct{})}
	if err := l.beginUpgrade(u); err != nil {
		return nil, r.fail(l.Key(), err)
	}
	defer close(u.settled)

	upgraded, err := r.run(ctx)
	if errors.Is(err, ErrLost) {
		_ = l.Verify() // This ends l if the loss is its own, and no mere cause of ctx.
	}
	if cause := l.finishUpgrade(upgraded); cause != nil {
		err = r.fail(l.Key(), fmt.Errorf("%w: %w", ErrUpgrade, cause))
		if upgraded != nil {
			err = errs.Join(err, upgraded.drop(givenUp))
		}
	}
	if err != nil {
		l.forgetUpgrade()
		return nil, err
	}
	return upgraded, nil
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
	case l.upgrade != nil:
		return fmt.Errorf("%w: the lease is upgraded, or has an upgrade pending", ErrUpgrade)
	}
	l.upgrade = u
	return nil
}

// finishUpgrade ties the result of an upgrade, which may be nil, to l. If l has ended
// meanwhile, it returns why instead.
func (l *Lease) finishUpgrade(upgraded *Lease) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause == nil {
		l.upgrade.lease = upgraded
	}
	return l.cause
}

func (l *Lease) forgetUpgrade() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.upgrade = nil
}

// releaseUpgrade returns when the upgrade of a lease that has ended is gone.
func (l *Lease) releaseUpgrade(work outcome) error {
	l.mu.Lock()
	u := l.upgrade
	l.mu.Unlock()
	if u == nil {
		return nil
	}
	<-u.settled
	if u.lease == nil {
		return nil
	}
	return u.lease.finish(work)
}
