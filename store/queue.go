package store

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/lockdir/lockdir/fence"
)

// Queue is a [Store] that lines up the requests of one process in front of
// another store, so that this store sees a handful of them for each key, however
// many goroutines wait.
//
// The store behind decides every grant. The queue only keeps back a request
// while earlier ones of the same mode stand in for it there: they shut out
// everybody whom it would shut out. Before a stand-in leaves, the next request
// takes over its entry or gets a place of its own, by its own arrival.
type Queue struct {
	store   Store
	mu      sync.Mutex
	lines   map[string]*line
	spare   *line // an empty one, so that an uncontended key allocates none
	changes signals
}

// NewQueue returns a queue in front of s.
func NewQueue(s Store) *Queue { return &Queue{store: s, lines: map[string]*line{}} }

type phase uint8

const (
	keptBack phase = iota // only the queue knows of it
	asking                // the store has it, and has not granted it
	holding
	over // refused, released or lost
)

// Member is the [Claim] that a [Queue] returns. It is also a [Verifier] and an
// [Inheriter], as far as the claim behind it is.
type Member struct {
	line  *line           // its mutex guards the rest
	ctx   context.Context // for asking on its behalf
	req   Request
	token atomic.Uint64
	sent  chan struct{} // closed when it is no longer kept back; nil if it never was
	claim Claim         // the store's
	err   error         // why it is over
	group *group        // set if it may share its entry in the store

	prev, next *Member // in its lane, among the placed, or in its group
	phase      phase
	counted    bool // it stands in for those behind
	unlabelled bool // the store was not given its label
	lostEarly  bool
	released   bool
}

// Ask implements [Store]. If the request is kept back, ctx serves to ask for it
// later, so it must last until the grant.
func (q *Queue) Ask(ctx context.Context, req Request) (Claim, error) {
	m, err := q.Join(ctx, &req)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Join is Ask for a caller who needs the Arrival that it fills in, to pass to
// [Queue.InTheWay].
func (q *Queue) Join(ctx context.Context, req *Request) (*Member, error) {
	if err := req.Check(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := q.enter(req.Key)
	l.mu.Lock()
	if req.Arrival == 0 {
		req.Arrival = Arrive() // under the mutex, so that a lane is in order
	}
	m := &Member{line: l, ctx: ctx, req: *req}
	l.add(m)
	err := m.err
	l.mu.Unlock()
	if err != nil {
		q.exit(req.Key, l)
		return nil, err
	}
	q.changes.send(req.Key)
	return m, nil
}

// enter returns key's line, which exists until the matching exit.
func (q *Queue) enter(key string) *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[key]
	if l == nil {
		if l, q.spare = q.spare, nil; l == nil {
			l = &line{queue: q}
		}
		q.lines[key] = l
	}
	l.users++
	return l
}

func (q *Queue) exit(key string, l *line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(q.lines, key)
		q.spare = l
	}
}

// Keys implements [Store].
func (q *Queue) Keys(ctx context.Context) ([]string, error) { return q.store.Keys(ctx) }

// Notify implements [Notifier].
func (q *Queue) Notify(key string, c chan<- struct{}) (stop func(), reliable bool) {
	stopMine := q.changes.add(key, c)
	behind, ok := q.store.(Notifier)
	if !ok {
		return stopMine, false
	}
	stopBehind, reliable := behind.Notify(key, c)
	return func() { stopMine(); stopBehind() }, reliable
}

// Sent returns a channel that is closed once the queue no longer keeps m back, or
// nil if it never did. Until then, Wait has nothing to do.
func (m *Member) Sent() <-chan struct{} { return m.sent }

// Label returns the request's label.
func (m *Member) Label() string { return m.req.Label }

// Token implements [Claim].
func (m *Member) Token() fence.Token { return fence.Token(m.token.Load()) }

// Wait implements [Claim].
func (m *Member) Wait(ctx context.Context) error {
	if m.sent != nil {
		select {
		case <-m.sent:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if m.Token() != 0 {
		return nil
	}
	l := m.line
	l.mu.Lock() // and so the predecessor has finished leaving
	claim, err := m.claim, m.err
	l.mu.Unlock()
	if err == nil {
		err = claim.Wait(ctx)
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.hold(m, nil)
	l.advance(m.req.Mode)
	lost := m.lostEarly
	l.mu.Unlock()
	l.queue.changes.send(m.req.Key)
	if lost {
		m.lose()
	}
	return nil
}

// lose takes a lost holder out of its line at once, so that those whom it stood
// in for need not wait for its release.
func (m *Member) lose() {
	l := m.line
	l.mu.Lock()
	held := m.phase == holding
	if held {
		if m.err = l.remove(m); !errors.Is(m.err, ErrLost) {
			m.err = errors.Join(ErrLost, m.err)
		}
	}
	m.lostEarly = !held
	l.mu.Unlock()
	l.queue.changes.send(m.req.Key)
	if held && m.req.OnLoss != nil {
		m.req.OnLoss()
	}
}

// Release implements [Claim].
func (m *Member) Release() (err error) {
	l := m.line
	l.mu.Lock()
	if m.released {
		l.mu.Unlock()
		return nil // its line may serve another key by now
	}
	if m.released = true; m.phase != over {
		err = l.remove(m)
	} else if m.Token() != 0 {
		err = m.err
	}
	l.mu.Unlock()
	l.queue.changes.send(m.req.Key)
	l.queue.exit(m.req.Key, l)
	return err
}

// behind runs use on the store's claim, unless the member has been lost.
func (m *Member) behind(use func(Claim) error) error {
	m.line.mu.Lock()
	defer m.line.mu.Unlock()
	if m.phase != holding {
		return ErrLost
	}
	return use(m.claim)
}

// Verify implements [Verifier].
func (m *Member) Verify() error {
	return m.behind(func(c Claim) error {
		if v, ok := c.(Verifier); ok {
			return v.Verify()
		}
		return nil
	})
}

func (m *Member) inheriter(use func(Inheriter) error) error {
	return m.behind(func(c Claim) error {
		if inheriter, ok := c.(Inheriter); ok {
			return use(inheriter)
		}
		return errors.ErrUnsupported
	})
}

// Inheritable implements [Inheriter].
func (m *Member) Inheritable() (f *os.File, err error) {
	err = m.inheriter(func(i Inheriter) error {
		f, err = i.Inheritable()
		return err
	})
	return f, err
}

// HandTo implements [Inheriter].
func (m *Member) HandTo(pid int) error {
	return m.inheriter(func(i Inheriter) error { return i.HandTo(pid) })
}
