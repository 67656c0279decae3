package local

import (
	"cmp"
	"errors"

	"github.com/lockdir/lockdir/store"
)

// Party describes r. It takes the mutex.
func (r *Request) Party() store.Party {
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	return r.req.Party()
}

// askAsInnerReader is askAsReader for one that is under the reader r.base. Only a waiting
// upgrade can keep it from an entry of its own. That has to wait for the base's entry in
// any case, so r can rest there.
func (r *Request) askAsInnerReader(req store.Request) error {
	err := r.askAsReader(req)
	if r.granted != 0 || err != nil && !errors.Is(err, store.ErrBusy) {
		return err
	}
	base := r.base
	base.becomeBusy()
	defer base.stopBeingBusy()
	sharer, ok := base.claim.(store.Sharer)
	if !ok || !base.holds() {
		return err
	}
	req.Label = base.entryLabel
	var shared store.Claim
	failure := r.callStore(func() error {
		shared = sharer.Share(req)
		return nil
	})
	if shared == nil {
		return cmp.Or(failure, err)
	}
	waiting := r.claim
	r.claim, r.granted = shared, shared.Token()
	r.entry, r.entryLabel = base.entry, base.entryLabel
	if waiting != nil {
		// Nothing was granted, and a store keeps trying to remove what it could not.
		_ = r.callStore(waiting.Release)
	}
	return nil
}
