package lockdir

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockdir/lockdir/internal/deadlock"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/local"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

// mayDeadlock reports whether a request that waits can be in a cycle. It cannot if it is
// under nothing, or if its wait ends by itself.
func (r *request) mayDeadlock(earlier *Lease) bool {
	if r.Limited || hasOwnDeadline(r.caller) {
		return false
	}
	return r.base != nil || len(earlier.grants) > 0 ||
		r.caller.Value(deadlock.UnderKey{}) != nil || len(r.locker.runs()) > 0
}

func hasOwnDeadline(ctx context.Context) bool {
	deadline, has := ctx.Deadline()
	if !has {
		return false
	}
	test := testOf(ctx)
	return test == nil || !deadline.Equal(test.Cutoff)
}

// watchForCycle fails asked if it becomes the victim of a cycle. The lease earlier has the
// keys that the request has taken so far.
func (r *request) watchForCycle(req store.Request, asked *local.Request, earlier *Lease) (stop func()) {
	// The functions below use copies, which keeps every other request off the heap.
	locker, caller, base, taken := r.locker, r.caller, r.base, slices.Clip(earlier.grants)
	key, queued := req.Key, locker.hasQueue() && !req.Nested
	describe := func() deadlock.Wait {
		w := deadlock.Wait{Key: key, Party: asked.Party(), Queued: queued, Runs: locker.runs()}
		w.Under = holds(earlier.keys, taken)
		if base != nil {
			w.Under = append(w.Under, holds(base.keys, base.grants)...)
		}
		for _, outer := range leasesOver(caller, func(l *Lease) bool { return l != base && l.locker.scope == locker.scope }) {
			w.Under = append(w.Under, holds(outer.keys, outer.grants)...)
		}
		return w
	}
	fail := func(c deadlock.Cycle) { asked.Cancel(fmt.Errorf("%w: %v", ErrDeadlock, c)) }
	return deadlock.Watch(locker.locks(), &deadlock.Waiter{Describe: describe, Fail: fail})
}

func holds(keys []string, grants []*local.Request) (all []deadlock.Hold) {
	for i, grant := range grants {
		all = append(all, deadlock.Hold{Key: keys[i], Party: grant.Party()})
	}
	return all
}

// hasQueue reports whether the store is known to serve waiters in order.
func (l *Locker) hasQueue() bool {
	switch l.store.(type) {
	case *ticketqueue.Store, *store.Memory:
		return true
	}
	return false
}

// locks says with whom the Locker's waits are compared: with all users of its directory, or
// else with the Lockers of this process that are on the same store.
func (l *Locker) locks() deadlock.Locks {
	if dir, ok := l.store.(interface{ NewBoard() *keydir.Board }); ok {
		return deadlock.Locks{ID: l, Store: l.store, NewBoard: func() deadlock.Board { return dir.NewBoard() }}
	}
	return deadlock.Locks{ID: l.scope, Store: l.store}
}
