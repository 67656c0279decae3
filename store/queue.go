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

// member is one request in a line, and the claim that the queue returns for it.
// Its line's mutex guards it.
type member struct {
	line  *line
	ctx   context.Context // for asking on its behalf
	req   Request
	token atomic.Uint64
	sent  chan struct{} // closed when it is no longer kept back; nil if it never was
	claim Claim         // the store's
	err   error         // why it is over
	group *group        // set if it may share its entry in the store

	prev, next *member // in its lane, among the placed, or in its group
	phase      phase
	counted    bool // it stands in for those behind
	unlabelled bool // the store was not given its label
	lostEarly  bool
}

// Ask implements [Store].
func (q *Queue) Ask(ctx context.Context, req Request) (Claim, error) { return q.Join(ctx, &req) }

// Join is Ask for a caller who needs the Arrival that it fills in, to pass to
// [Queue.InTheWay].
func (q *Queue) Join(ctx context.Context, req *Request) (Claim, error) {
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
	m := &member{line: l, ctx: ctx, req: *req}
	l.add(m)
	err := m.err
	l.mu.Unlock()
	if err != nil {
		q.exit(l)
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
		l = &line{queue: q, key: key}
		q.lines[key] = l
	}
	l.users++
	return l
}

func (q *Queue) exit(l *line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(q.lines, l.key)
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

func (m *member) Token() fence.Token { return fence.Token(m.token.Load()) }

func (m *member) Wait(ctx context.Context) error {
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
	l.queue.changes.send(l.key)
	if lost {
		m.lose()
	}
	return nil
}

// lose takes a lost holder out of its line at once, so that those whom it stood
// in for need not wait for its release.
func (m *member) lose() {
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
	l.queue.changes.send(l.key)
	if held && m.req.OnLoss != nil {
		m.req.OnLoss()
	}
}

func (m *member) Release() (err error) {
	l := m.line
	l.mu.Lock()
	if m.phase != over {
		err = l.remove(m)
	} else if m.Token() != 0 {
		err = m.err
	}
	l.mu.Unlock()
	l.queue.changes.send(l.key)
	l.queue.exit(l)
	return err
}

// behind runs use on the store's claim, unless the member has been lost.
func (m *member) behind(use func(Claim) error) error {
	m.line.mu.Lock()
	defer m.line.mu.Unlock()
	if m.phase != holding {
		return ErrLost
	}
	return use(m.claim)
}

func (m *member) Verify() error {
	return m.behind(func(c Claim) error {
		if v, ok := c.(Verifier); ok {
			return v.Verify()
		}
		return nil
	})
}

func (m *member) inheriter(use func(Inheriter) error) error {
	return m.behind(func(c Claim) error {
		if inheriter, ok := c.(Inheriter); ok {
			return use(inheriter)
		}
		return errors.ErrUnsupported
	})
}

func (m *member) Inheritable() (f *os.File, err error) {
	err = m.inheriter(func(i Inheriter) error {
		f, err = i.Inheritable()
		return err
	})
	return f, err
}

func (m *member) HandTo(pid int) error {
	return m.inheriter(func(i Inheriter) error { return i.HandTo(pid) })
}
