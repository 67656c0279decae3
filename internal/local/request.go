package local

import (
	"container/list"
	"context"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// Request is one goroutine's request, from Ask until its release. The queue's mutex
// guards its fields, and its unexported methods need that mutex.
type Request struct {
	queue *Queue
	line  *line
	req   store.Request
	base  *Request        // see [Queue.Ask]
	ctx   context.Context // its caller's, until the grant

	list    *list.List // the list of its line that it is in, or nil
	element *list.Element

	// busy says that some goroutine is calling the store about this request, and has
	// let go of the mutex meanwhile. Nobody else may use or release the claim until then.
	busy      bool
	claim     store.Claim   // nil unless the store has it
	granted   fence.Token   // what the store has granted, perhaps before Wait returns
	token     fence.Token   // the same, once it holds
	grantedAt store.Arrival // zero until it holds
	lost      bool          // the store has taken the grant away
	err       error         // why it failed or, after a grant, the result of its release
	panicked  error         // see [Request.callStore]

	// The entry in the store on which it rests, which may be an earlier request's.
	entry      store.Arrival
	entryLabel string

	woken     chan struct{}      // nil unless it had to wait
	cancelled error              // why it is to stop waiting
	interrupt context.CancelFunc // ends the store's Wait, during that
	look      *look              // see [Request.InTheWay]
}

// Token returns the token, or zero before the grant. It needs no mutex, because only
// the request's own Ask or Wait sets it.
func (r *Request) Token() fence.Token { return r.token }

// moveTo puts r at the end of one of its line's lists, or takes it out of the line.
func (r *Request) moveTo(to *list.List) {
	if r.list != nil {
		r.line.removeHost(r)
		r.list.Remove(r.element)
	}
	r.list, r.element = to, nil
	if to != nil {
		r.element = to.PushBack(r)
	}
}

func (r *Request) holds() bool { return r.list != nil && r.list == &r.line.holding }

func (r *Request) startWaiting() {
	r.woken = wake.New()
	r.queue.watchers.Send(r.req.Key)
}

// becomeBusy waits until nobody else is calling the store about r.
func (r *Request) becomeBusy() {
	for r.busy {
		r.queue.idle.Wait()
	}
	r.busy = true
}

func (r *Request) stopBeingBusy() {
	r.busy = false
	r.queue.idle.Broadcast()
	wake.Send(r.woken)
}

// send takes r to the store, and leaves it busy. If that fails, r has an error and is
// out of its line. The holder leaving, if there is one, is busy too.
func (r *Request) send(leaving *Request) {
	r.busy = true
	if l := r.line; l.mode.Slots() > 0 && r.list == &l.asking {
		l.sending = true
		defer func() {
			l.sending = false
			r.queue.idle.Broadcast()
		}()
	}
	req := r.req
	req.OnLoss = r.lose
	var err error
	switch {
	case r.gaveUp():
		err = r.whyGaveUp()
	case req.Mode == store.Upgrade:
		err = r.askOnBase(req)
	case r.base != nil:
		err = r.askAsInnerReader(req)
	case req.Mode == store.Shared:
		err = r.askAsReader(req)
	case leaving != nil && leaving.entryLabel == req.Label:
		err = r.ask(req, leaving)
	default:
		err = r.ask(req, nil)
	}
	if err != nil {
		r.err = err
		r.moveTo(nil)
	}
}

func (r *Request) askOnBase(req store.Request) error {
	r.base.becomeBusy()
	defer r.base.stopBeingBusy()
	if !r.base.holds() {
		return store.ErrLost
	}
	req.Base = r.base.claim
	return r.ask(req, nil)
}

func (r *Request) askAsReader(req store.Request) error {
	for {
		label, host := r.line.hostFor(r.req.Label)
		req.Label = label
		if host == nil {
			return r.ask(req, nil)
		}
		if !host.busy {
			host.becomeBusy()
			defer host.stopBeingBusy()
			return r.ask(req, host)
		}
		// The host may leave meanwhile, so it is chosen again afterwards.
		r.queue.idle.Wait()
	}
}

// ask gets req a claim: on the entry of host, a busy holder, if it can, and else on one
// of its own.
func (r *Request) ask(req store.Request, host *Request) error {
	var claim store.Claim
	var token fence.Token
	entry := req.Arrival
	err := r.callStore(func() (err error) {
		if host != nil {
			if sharer, ok := host.claim.(store.Sharer); ok {
				claim = sharer.Share(req)
			}
		}
		if claim != nil {
			entry = host.entry
		} else {
			claim, err = r.queue.store.Ask(r.ctx, req)
		}
		if err != nil {
			return err
		}
		token = claim.Token()
		// The file stores may grant on an entry that they kept from an earlier request.
		if kept, ok := claim.(interface{ Shown() store.Arrival }); ok {
			entry = kept.Shown()
		}
		return nil
	})
	if err == nil {
		r.claim, r.granted = claim, token
		r.entry, r.entryLabel = entry, req.Label
	}
	return err
}
