package lockdir

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockdir/lockdir/internal/deadlock"
	"github.com/lockdir/lockdir/internal/local"
	"github.com/lockdir/lockdir/store"
)

// A request is under a lease if that cannot end before the request does:
//   - the leases from which its context derives, unless it was detached from them;
//   - the leases of its test, and of the tests that enclose that;
//   - the lease that it upgrades;
//   - the earlier keys of its AcquireAll;
//   - whatever the runs that enclose its process hold.
//
// This file settles a request for a key that it is under, and cycle.go those for other keys.

// leasesOver returns the live leases that ctx puts a request under, of those that are wanted.
func leasesOver(ctx context.Context, wanted func(*Lease) bool) (leases []*Lease) {
	add := func(l *Lease) {
		if l != nil && wanted(l) && l.ended() == nil && !slices.Contains(leases, l) {
			leases = append(leases, l)
		}
	}
	switch outer := ctx.Value(deadlock.UnderKey{}).(type) {
	case *Lease:
		leases = leasesOver(outer.values, wanted)
		add(outer.base)
		add(outer)
	case *deadlock.Test:
		for _, held := range outer.Leases() {
			l := held.Value(deadlock.UnderKey{}).(*Lease)
			add(l)
			add(l.upgraded()) // The test cannot release that while it waits.
		}
	}
	// This costs more than all the rest, so it comes last.
	if len(leases) > 0 && deadlock.Detached(ctx) {
		return nil
	}
	return leases
}

// upgraded returns l's granted upgrade, or nil.
func (l *Lease) upgraded() *Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.upgrade == nil {
		return nil
	}
	return l.upgrade.lease
}

// grantOn returns l's grant of the lock that locker knows as key, or nil.
func (l *Lease) grantOn(locker *Locker, key string) *local.Request {
	i, found := slices.BinarySearch(l.keys, key)
	if !found || l.locker.scope != locker.scope {
		return nil
	}
	return l.grants[i]
}

// outerLeases returns the leases on key that the request is under, but for its base.
func (r *request) outerLeases(key string) []*Lease {
	return leasesOver(r.caller, func(l *Lease) bool { return l != r.base && l.grantOn(r.locker, key) != nil })
}

var (
	errOwnKey = fmt.Errorf("%w: the caller itself holds this key", ErrDeadlock)

	// errInsideRun ends a request that has to be made again as a nested one.
	errInsideRun = errors.New("an enclosing run shares this key")
)

// refuseOwn fails if the request would wait for what it is under: its outer leases on key,
// and those of runs.
func (r *request) refuseOwn(key string, runs []deadlock.Hold) error {
	if r.Tries() && !r.Strict {
		return nil // A try finds its own caller busy, like anybody else.
	}
	var holders []Party
	for _, outer := range r.outerLeases(key) {
		holders = append(holders, outer.grantOn(r.locker, key).Party())
	}
	for _, run := range runs {
		holders = append(holders, run.Party)
	}
	blockers := store.Blockers(r.Mode, holders, func(p Party) Mode { return p.Mode })
	switch {
	case blockers == nil:
		return nil
	case len(runs) > 0:
		return fmt.Errorf("%w: an enclosing lockdir run holds this key: %v", ErrDeadlock, runs[0].Party)
	case testOf(r.caller) != nil:
		return fmt.Errorf("%w: the test itself, or one that encloses it, holds this key: %v", ErrDeadlock, blockers[0])
	}
	return errOwnKey
}

// nest makes req a nested request, if it is under a lease on its key. It returns the grant
// on which req can rest, or nil.
func (r *request) nest(req *store.Request) (base *local.Request) {
	if r.base != nil {
		return r.base.grants[0]
	}
	for _, outer := range r.outerLeases(req.Key) {
		req.Nested, req.Rank = true, 0
		if outer.locker == r.locker && outer.mode == store.Shared && req.Mode == store.Shared {
			base = outer.grantOn(r.locker, req.Key)
		}
	}
	return base
}

// checkRuns follows an Ask that was not granted, and returns its error or one to go before
// that. Only the directory knows what the runs hold, so no other request pays for the look.
func (r *request) checkRuns(ctx context.Context, req store.Request, asking error) error {
	runs := r.locker.runs()
	if len(runs) == 0 || asking != nil && !errors.Is(asking, ErrBusy) {
		return asking
	}
	st, err := r.locker.store.Status(ctx, req.Key)
	if err != nil {
		return err
	}
	holds := runs.Holds(req.Key, st)
	if len(holds) == 0 {
		return asking
	}
	if err := r.refuseOwn(req.Key, holds); err != nil {
		return err
	}
	if !req.Nested && req.Mode != store.Upgrade {
		return errInsideRun
	}
	return asking
}

// runs returns the runs that enclose this process, if they can hold the Locker's keys.
func (l *Locker) runs() deadlock.Runs {
	if l.Dir() == "" {
		return nil
	}
	return deadlock.EnclosingRuns()
}

// testOf returns the test from which ctx derives, or nil.
func testOf(ctx context.Context) *deadlock.Test {
	outer := ctx.Value(deadlock.UnderKey{})
	if l, ok := outer.(*Lease); ok {
		return testOf(l.values)
	}
	test, _ := outer.(*deadlock.Test)
	return test
}
