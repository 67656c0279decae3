package local

import (
	"errors"
	"slices"
	"time"

	"github.com/lockdir/lockdir/store"
)

// hold makes r, which the store has granted, a holder. Only r's own goroutine calls it,
// so r cannot be released before the request behind it has a place in the store.
func (r *Request) hold() {
	q, l := r.queue, r.line
	r.token = r.granted
	r.grantedAt = r.req.Arrival
	if r.woken != nil {
		r.grantedAt = store.Arrival(time.Now().UnixNano())
	}
	r.ctx, r.look = nil, nil
	r.moveTo(&l.holding)
	if l.mode == store.Shared {
		l.addHost(r)
	}
	q.advance(l)

	// The store grants r beside a conflicting holder only if that has lost the key,
	// and may not have noticed yet. It is told before r's work begins.
	for _, other := range r.conflictingHolders() {
		q.unlocked(func() { _ = other.Verify() })
	}
	if r.lost {
		q.unlocked(r.lose)
	}
}

func (r *Request) conflictingHolders() (others []*Request) {
	mode := r.req.Mode
	for _, l := range r.queue.keys[r.req.Key] {
		conflicts := mode.WaitsFor(l.mode)
		if mode.Slots() > 0 && l.mode.Slots() > 0 {
			conflicts = l.holding.Len() > l.mode.Slots()
		}
		if conflicts && (l != r.line || l.holding.Len() > 1) {
			others = slices.AppendSeq(others, each(&l.holding))
		}
	}
	return slices.DeleteFunc(others, func(other *Request) bool { return other == r })
}

// lose is what the store calls when it has taken the grant away. It takes the mutex.
//
// It tells the holder first. Then it takes it out of its line, so that those whom it
// stood in for need not wait for its release, unless it has asked for a grace.
func (r *Request) lose() {
	q := r.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	r.lost = true
	if !r.holds() {
		return // If it does not hold yet, hold comes back here.
	}
	if r.req.OnLoss != nil {
		q.unlocked(r.req.OnLoss)
	}
	if r.req.Grace == 0 {
		r.leave(false)
	}
}

// Release gives up r's grant or its place. It returns [store.ErrLost] if the grant had
// been taken away.
func (r *Request) Release() error { return r.release(false) }

// Abandon is Release for a writer whose work is unfinished.
func (r *Request) Abandon() error { return r.release(true) }

func (r *Request) release(abandon bool) error {
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	r.leave(abandon)
	r.raisePanic()
	if r.claim == nil {
		return nil // Its error is that of Ask or Wait, which have returned it.
	}
	if r.lost && r.token != 0 && !errors.Is(r.err, store.ErrLost) {
		return errors.Join(store.ErrLost, r.err)
	}
	return r.err
}

// leave takes r out of its line and the store, unless that has been done.
func (r *Request) leave(abandon bool) {
	r.becomeBusy()
	defer r.stopBeingBusy()
	if r.list == nil {
		return
	}
	var leaving *Request
	if r.holds() && !r.lost && !abandon {
		leaving = r
	}
	r.moveTo(nil)
	// The next goes to the store first, or a later request of another process could
	// slip in between. It stays busy, and so asleep, until r has left the store.
	next := r.line.sendNext(leaving)
	if r.claim != nil {
		r.err = r.callStore(func() error { return part(r.claim, abandon) })
	}
	if next != nil {
		next.stopBeingBusy()
	}
	r.queue.advance(r.line)
}

// useClaim runs use on a holder's claim. It takes the mutex.
func (r *Request) useClaim(use func(store.Claim) error) (err error) {
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	r.becomeBusy()
	defer r.stopBeingBusy()
	if !r.holds() {
		return store.ErrLost
	}
	r.queue.unlocked(func() { err = use(r.claim) })
	return err
}

// Verify looks now, if the store can, and returns [store.ErrLost] if r no longer holds.
func (r *Request) Verify() error {
	err := r.useClaim(func(c store.Claim) error {
		if verifier, ok := c.(store.Verifier); ok {
			return verifier.Verify()
		}
		return nil
	})
	if errors.Is(err, store.ErrLost) {
		r.lose()
	}
	return err
}
