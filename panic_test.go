package lockdir_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// faultyStore panics once, in the next call of the method that it is armed with.
type faultyStore struct {
	store.Store
	armed atomic.Value
}

func (s *faultyStore) enter(method string) {
	if fires := s.armed.CompareAndSwap(method, ""); fires {
		panic(errMine)
	}
}

func (s *faultyStore) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	s.enter("Ask " + req.Key)
	claim, err := s.Store.Ask(ctx, req)
	return faultyClaim{claim, s}, err
}

type faultyClaim struct {
	store.Claim
	store *faultyStore
}

func (c faultyClaim) Wait(ctx context.Context) error {
	c.store.enter("Wait")
	return c.Claim.Wait(ctx)
}

func (c faultyClaim) Release() error {
	defer c.store.enter("Release")
	return c.Claim.Release()
}

// panicOf returns the error with which run panics.
func panicOf(run func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	run()
	return errors.New("there was no panic")
}

func TestAPanicInAStoreReachesItsCallerAndBlocksNobody(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *faultyStore, *lockdir.Locker){
		"Ask for a second key": func(t *testing.T, s *faultyStore, locks *lockdir.Locker) {
			s.armed.Store("Ask k")
			wantError(t, panicOf(func() { _, _ = locks.AcquireAll(t.Context(), []string{"a", "k"}) }), errMine)
		},
		"Ask for a goroutine that waits": func(t *testing.T, s *faultyStore, locks *lockdir.Locker) {
			holder := hold(t, locks, "k")
			next := begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
				return nil, panicOf(func() { _, _ = locks.Acquire(ctx, "k", onWait) })
			})
			s.armed.Store("Ask k")
			must(t, holder.Release())
			next.fails(errMine)
		},
		"Wait": func(t *testing.T, s *faultyStore, locks *lockdir.Locker) {
			holder := hold(t, lockdir.New(s), "k")
			s.armed.Store("Wait")
			wantError(t, panicOf(func() { _, _ = locks.Acquire(t.Context(), "k") }), errMine)
			must(t, holder.Release())
		},
		"Release": func(t *testing.T, s *faultyStore, locks *lockdir.Locker) {
			holder, next := hold(t, locks, "k"), queue(t, locks, "k")
			s.armed.Store("Release")
			wantError(t, panicOf(func() { _ = holder.Release() }), errMine)
			must(t, next.granted().Release())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &faultyStore{Store: &store.Memory{}}
			locks := lockdir.New(s)
			test(t, s, locks)
			must(t, errors.Join(hold(t, locks, "a").Release(), hold(t, locks, "k").Release()))
		})
	}
}
