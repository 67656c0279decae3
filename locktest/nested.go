package locktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// nested settles a busy request that would wait for its own test, or for one that
// encloses it. It returns neither a lease nor an error if the request should wait.
func (u *user) nested(busy *lockdir.Error) (*lockdir.Lease, error) {
	var own []lockdir.Mode
	var name string
	for _, h := range u.above(busy.Key) {
		// A queued writer holds back new readers, and itself waits for this one. A loan
		// is right for a sibling too, since the lease lasts until the loan ends.
		if h.lease.Mode() == store.Shared && busy.Mode == store.Shared {
			if lease, err := h.lend(); lease != nil || err != nil {
				return lease, err
			}
		} else if surelyEncloses(h.user.test.Name(), u.test.Name()) {
			own, name = append(own, h.lease.Mode()), h.user.test.Name()
		}
	}
	if slices.Contains(own, store.Upgradable) &&
		slices.ContainsFunc(busy.InTheWay.Holders, func(p lockdir.Party) bool { return p.Mode == store.Upgrade }) {
		own = append(own, store.Upgrade)
	}
	blocked := func(m lockdir.Mode) bool {
		return store.Blockers(m, own, func(m lockdir.Mode) lockdir.Mode { return m }) != nil
	}
	if blocked(busy.Mode) {
		return nil, fmt.Errorf("deadlock: %s asks for %.80q (%s), which %s holds until it ends, subtests included",
			u.test.Name(), busy.Key, busy.Mode, name)
	}
	for _, waiter := range busy.InTheWay.Waiters {
		if blocked(waiter.Mode) {
			return nil, fmt.Errorf("deadlock: %s asks for %.80q (%s) behind %v, who waits for %s to end",
				u.test.Name(), busy.Key, busy.Mode, waiter, name)
		}
	}
	return nil, nil
}

// surelyEncloses reports whether the test named outer is the one named inner, or must
// enclose it. Package testing tells only names, and "T/users/1" may be a subtest of
// "T/users" or its sibling "users/1". A sibling must wait rather than fail, so only a
// top-level test counts: its name has no slash.
func surelyEncloses(outer, inner string) bool {
	top, _, _ := strings.Cut(inner, "/")
	return outer == inner || outer == top
}

// loan is a store, and its one claim, that rests on another test's shared lease. It
// is lost if that lease is broken, or is released before its test ends.
type loan struct {
	store.Store // only Ask is called
	*holding
	stop func() bool
}

// lend returns a shared lease that rests on h, or nil if h's test has ended.
func (h *holding) lend() (*lockdir.Lease, error) {
	if !h.borrow() {
		return nil, nil
	}
	return lockdir.New(loan{holding: h}).Acquire(background, h.lease.Key(), lockdir.Shared())
}

func (l loan) Ask(_ context.Context, req store.Request) (store.Claim, error) {
	l.stop = context.AfterFunc(l.lease.Context(), req.OnLoss)
	return l, nil
}

func (l loan) Token() lockdir.Token       { return l.lease.Token() }
func (l loan) Wait(context.Context) error { return nil }

// Verify looks at the lent lease. If that was released, the loan is lost.
func (l loan) Verify() error {
	err := l.lease.Verify()
	if errors.Is(err, lockdir.ErrLost) || errors.Is(err, lockdir.ErrReleased) {
		return lockdir.ErrLost
	}
	return err
}

func (l loan) Release() error {
	l.stop()
	lost := l.Verify()
	return cmp.Or(l.leave(), lost)
}
