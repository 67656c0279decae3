package local

import (
	"cmp"
	"context"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/wake"
)

// Wait returns nil once r is granted. Otherwise it returns the error of its context,
// the cause with which it was cancelled, or the store's error.
func (r *Request) Wait() error {
	q := r.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.token != 0 {
		return nil
	}
	for !r.gaveUp() && !r.mayGoOn() {
		q.unlocked(func() {
			select {
			case <-r.woken:
			case <-r.ctx.Done():
			}
			seam.Woken()
		})
	}
	err := r.err
	if err == nil && r.granted == 0 && !r.gaveUp() {
		err = r.waitInStore()
	}
	if r.gaveUp() {
		return r.whyGaveUp()
	}
	if err == nil {
		r.hold()
	}
	return err
}

// mayGoOn reports whether r has its answer, or has to wait for it in the store. Only
// the first of a line waits there, as the others cannot be granted before it.
func (r *Request) mayGoOn() bool {
	if r.busy || r.list == &r.line.keptBack {
		return false
	}
	return r.list != &r.line.asking || r.granted != 0 || front(&r.line.asking) == r
}

func (r *Request) waitInStore() error {
	ctx, interrupt := context.WithCancel(r.ctx)
	defer interrupt()
	r.interrupt = interrupt
	var token fence.Token
	err := r.callStore(func() error {
		err := r.claim.Wait(ctx)
		token = r.claim.Token()
		return err
	})
	r.interrupt, r.granted = nil, token
	return err
}

// Cancel ends r's wait with cause. It does nothing after the grant.
func (r *Request) Cancel(cause error) {
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	r.cancel(cause)
}

func (r *Request) cancel(cause error) {
	r.cancelled = cmp.Or(r.cancelled, cause)
	wake.Send(r.woken)
	if r.interrupt != nil {
		r.interrupt()
	}
}

func (r *Request) gaveUp() bool { return r.whyGaveUp() != nil }

func (r *Request) whyGaveUp() error {
	if r.cancelled != nil {
		return r.cancelled
	}
	return r.ctx.Err()
}
