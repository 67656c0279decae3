package locktest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// held is the leases of this process's tests.
var held = struct {
	sync.Mutex
	by map[*lockdir.Lease]*user
}{by: map[*lockdir.Lease]*user{}}

func (u *user) remember(lease *lockdir.Lease) (forget func()) {
	held.Lock()
	defer held.Unlock()
	held.by[lease] = u
	return func() {
		held.Lock()
		defer held.Unlock()
		delete(held.by, lease)
	}
}

// enclosing returns the live leases on key that cannot end before u's test does,
// and the name of one of their tests.
func (u *user) enclosing(key string) (leases []*lockdir.Lease, name string) {
	held.Lock()
	defer held.Unlock()
	for lease, holder := range held.by {
		if lease.Key() == key && holder.Dir() == u.Dir() && lease.Context().Err() == nil && encloses(holder.test, u.test) {
			leases, name = append(leases, lease), holder.test.Name()
		}
	}
	return leases, name
}

// nested settles a busy request that would wait for its own test, or for one that
// encloses it. It returns neither a lease nor an error if waiting is safe.
func (u *user) nested(busy *lockdir.Error) (*lockdir.Lease, error) {
	leases, name := u.enclosing(busy.Key)
	var own []lockdir.Mode
	for _, lease := range leases {
		// A queued writer holds back new readers, and itself waits for this one.
		if lease.Mode() == store.Shared && busy.Mode == store.Shared {
			return lockdir.New(loan{lease: lease}).Acquire(background, busy.Key, lockdir.Shared())
		}
		own = append(own, lease.Mode())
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

// encloses reports whether inner is outer, or a subtest of it at any depth.
func encloses(outer, inner testing.TB) bool {
	if inner == nil || !strings.HasPrefix(inner.Name()+"/", outer.Name()+"/") {
		return false
	}
	// Names are not enough: the siblings "users" and "users/1" look related.
	outers, inners := lineage(outer), lineage(inner)
	return outers == nil || inners == nil || slices.Contains(inners, outers[0])
}

// lineage identifies t and the tests that enclose it, innermost first. Package
// testing does not export that, so it is read from the fields, which never change.
// It is nil for a TB of another package.
func lineage(t testing.TB) (tests []uintptr) {
	switch t.(type) {
	case *testing.T, *testing.B, *testing.F:
	default:
		return nil
	}
	for v := reflect.ValueOf(t).Elem().FieldByName("common"); v.Kind() == reflect.Struct; {
		parent := v.FieldByName("parent")
		if parent.Kind() != reflect.Pointer {
			return nil
		}
		tests, v = append(tests, v.UnsafeAddr()), parent.Elem()
	}
	return tests
}

// loan is a store, and its one claim, that rests on an enclosing test's shared
// lease. Releasing it leaves that lease alone, and it is lost if that ends first.
type loan struct {
	store.Store // only Ask is called
	lease       *lockdir.Lease
	stop        func() bool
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
	return l.Verify()
}
