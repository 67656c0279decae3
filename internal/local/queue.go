// Package local lines up the goroutines of one process in front of a store, so that
// the store sees a handful of requests for each key however many goroutines wait.
//
// The store decides every grant. The queue only keeps back a request while earlier
// ones of the same mode stand in for it there: they shut out everybody whom it would
// shut out. Before a stand-in leaves, the next request takes over its entry in the
// store, or gets a place of its own by its own arrival.
//
// One mutex guards it all, and is never held across a call of the store or a callback.
package local

import (
	"context"
	"slices"
	"sync"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// Queue is the requests of one Locker.
type Queue struct {
	store store.Store

	// mu guards the fields below, every line, and every Request.
	mu       sync.Mutex
	idle     sync.Cond          // signalled when a Request stops being busy, or a line sending
	keys     map[string][]*line // the lines that are not empty
	watchers wake.Keyed
	closed   bool
}

// New returns a queue in front of s.
func New(s store.Store) *Queue {
	q := &Queue{store: s, keys: map[string][]*line{}}
	q.idle.L = afterWait{&q.mu}
	return q
}

// afterWait is the mutex as a [sync.Cond] takes it again, where tests can step in.
type afterWait struct{ *sync.Mutex }

func (m afterWait) Lock() {
	seam.Woken()
	m.Mutex.Lock()
}

// Ask takes on a request, and gives it its Arrival. The result has a token if it was
// granted at once. It must be released whatever happens, even after an error.
//
// The context serves until the grant. For an upgrade, base is what it rests on. For a
// nested reader, it is a reader of this queue that it is under, or nil.
func (q *Queue) Ask(ctx context.Context, req store.Request, base *Request) (*Request, error) {
	r := &Request{queue: q, ctx: ctx, req: req, base: base}
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.line(req.Key, req.Mode)
	for l.sending && l.keptBack.Len() == 0 && l.lacksStandIn() {
		q.idle.Wait()
		l = q.line(req.Key, req.Mode) // It may have been empty for a moment.
	}
	// The arrival is taken under the mutex, so that a line is in the order of arrivals.
	r.req.Arrival = store.Arrive()
	r.line = l
	switch {
	case q.closed:
		q.advance(l)
		return r, store.ErrClosed
	case req.Nested:
		r.moveTo(&l.apart)
	case req.Try && req.Mode != store.Shared && l.keptBack.Len() > 0:
		return r, store.ErrBusy
	case req.Try || req.Mode == store.Upgrade:
		r.moveTo(&l.apart)
	case l.keptBack.Len() == 0 && l.lacksStandIn():
		r.moveTo(&l.asking)
	default:
		r.req.Late = true
		r.moveTo(&l.keptBack)
		r.startWaiting()
		return r, nil
	}

	r.send(nil)
	r.stopBeingBusy()
	switch {
	case r.err != nil:
		q.advance(l)
	case r.granted != 0:
		r.hold()
		return r, nil // If it is lost already, r.err is that of its release.
	default:
		r.startWaiting()
	}
	return r, r.err
}

// line returns the line of a key and mode, which it makes if need be.
func (q *Queue) line(key string, mode store.Mode) *line {
	for _, l := range q.keys[key] {
		if l.mode == mode {
			return l
		}
	}
	l := &line{queue: q, key: key, mode: mode}
	q.keys[key] = append(q.keys[key], l)
	return l
}

// advance follows every change to l. It sends on the requests that lack a stand-in,
// wakes those who may now go on, and forgets l if it is empty.
func (q *Queue) advance(l *line) {
	l.wakeFirst() // It need not wait for the others to be sent.
	for {
		next := l.sendNext(nil)
		if next == nil {
			break
		}
		next.stopBeingBusy()
	}
	l.wakeFirst()
	q.watchers.Send(l.key)
	if !l.empty() {
		return
	}
	lines := slices.DeleteFunc(q.keys[l.key], func(other *line) bool { return other == l })
	if len(lines) == 0 {
		delete(q.keys, l.key)
	} else {
		q.keys[l.key] = lines
	}
}

// unlocked runs do without the mutex, which the caller holds. Anything may have
// changed when it returns, but for what belongs to a busy request.
func (q *Queue) unlocked(do func()) {
	q.mu.Unlock()
	defer q.mu.Lock()
	do()
}

// CancelAll fails every request that waits, with cause.
func (q *Queue) CancelAll(cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.cancelAll(cause)
}

// Close fails every request that waits, and all later ones, with [store.ErrClosed].
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.cancelAll(store.ErrClosed)
}

func (q *Queue) cancelAll(cause error) {
	for _, lines := range q.keys {
		for _, l := range lines {
			for r := range l.ungranted() {
				r.cancel(cause)
			}
		}
	}
}

// Notify is [store.Notifier] for the store and the queue together.
func (q *Queue) Notify(key string, c chan<- struct{}) (stop func(), reliable bool) {
	q.mu.Lock()
	q.watchers.Add(key, c)
	q.mu.Unlock()

	stopStore := func() {}
	if notifier, ok := q.store.(store.Notifier); ok {
		stopStore, reliable = notifier.Notify(key, c)
	}
	return func() {
		stopStore()
		q.mu.Lock()
		defer q.mu.Unlock()
		q.watchers.Remove(key, c)
	}, reliable
}
