package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockdir/lockdir/fence"
)

// Memory is a fair [Store] for one process. Each change costs time in proportion
// to the key's requests, so put a [Queue] in front of it, as a Locker does. The
// zero value is ready for use.
type Memory struct {
	mu      sync.Mutex
	keys    map[string][]*memoryEntry // holders and upgrades, then waiters in order
	last    fence.Token
	changes signals
}

type memoryEntry struct {
	first  memoryClaim // the request that made the entry
	users  map[*memoryClaim]bool
	inside bool // it holds, or is an upgrade
	lost   bool
}

type memoryClaim struct {
	store   *Memory
	entry   *memoryEntry
	req     Request
	token   atomic.Uint64
	settled chan struct{} // closed at the grant or the loss; nil if it never waited
	left    bool
}

func entryMode(e *memoryEntry) Mode { return e.first.req.Mode }

// Ask implements [Store].
func (m *Memory) Ask(ctx context.Context, req Request) (Claim, error) {
	if err := req.Prepare(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e := &memoryEntry{inside: req.Mode == Upgrade}
	c := &e.first
	c.store, c.entry, c.req = m, e, req

	m.mu.Lock()
	defer m.mu.Unlock()
	if base, ok := req.Base.(*memoryClaim); ok && base.entry.lost {
		return nil, ErrLost
	}
	entries := m.keys[req.Key]
	place := placeOf(&req, entries)
	switch {
	case Blockers(req.Mode, entries[:place], entryMode) == nil:
		e.inside, place = true, countInside(entries)
		m.grant(c)
	case req.Try:
		return nil, ErrBusy
	default:
		c.settled = make(chan struct{})
	}
	m.set(req.Key, slices.Insert(entries, place, e))
	return c, nil
}

func countInside(entries []*memoryEntry) int {
	if n := slices.IndexFunc(entries, func(e *memoryEntry) bool { return !e.inside }); n >= 0 {
		return n
	}
	return len(entries)
}

// placeOf returns how many entries are ahead of req.
func placeOf(req *Request, entries []*memoryEntry) int {
	n := len(entries)
	for n > 0 && !entries[n-1].inside && (req.Mode == Upgrade || req.Compare(&entries[n-1].first.req) < 0) {
		n--
	}
	return n
}

func (m *Memory) grant(c *memoryClaim) {
	if m.last == 0 {
		// From the clock, so that tokens also rise from one run to the next.
		m.last = fence.Token(max(time.Now().UnixMicro(), 0))
	}
	m.last++
	c.token.Store(uint64(m.last))
	if c.settled != nil {
		close(c.settled)
	}
}

func (m *Memory) set(key string, entries []*memoryEntry) {
	if m.keys == nil {
		m.keys = map[string][]*memoryEntry{}
	}
	if len(entries) == 0 {
		delete(m.keys, key)
	} else {
		m.keys[key] = entries
	}
	m.changes.send(key)
}

// admit grants every request that can be granted, and stores the result.
func (m *Memory) admit(key string, entries []*memoryEntry) {
	inside := countInside(entries)
	for i, e := range entries {
		// An upgrade has no reader behind it: it has held them back.
		if e.first.Token() == 0 && Blockers(entryMode(e), entries[:i], entryMode) == nil {
			m.grant(&e.first)
			if !e.inside {
				copy(entries[inside+1:i+1], entries[inside:i])
				e.inside, entries[inside] = true, e
				inside++
			}
		}
	}
	m.set(key, entries)
}

func (c *memoryClaim) Token() fence.Token { return fence.Token(c.token.Load()) }

func (c *memoryClaim) Wait(ctx context.Context) error {
	if c.Token() != 0 {
		return nil
	}
	select {
	case <-c.settled:
		if c.Token() == 0 {
			return ErrLost
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *memoryClaim) Share(req Request) Claim {
	m, e := c.store, c.entry
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.lost || req.Prepare() != nil {
		return nil
	}
	entries := m.keys[req.Key]
	ahead := slices.Clone(entries[:placeOf(&req, entries)])
	if Blockers(req.Mode, slices.DeleteFunc(ahead, func(o *memoryEntry) bool { return o == e }), entryMode) != nil {
		return nil
	}
	next := &memoryClaim{store: m, entry: e, req: req}
	if e.users == nil {
		e.users = map[*memoryClaim]bool{}
	}
	e.users[next] = true
	m.grant(next)
	return next
}

func (c *memoryClaim) Verify() error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if c.entry.lost {
		return ErrLost
	}
	return nil
}

func (c *memoryClaim) Release() error {
	m, e := c.store, c.entry
	m.mu.Lock()
	defer m.mu.Unlock()
	c.left = true
	delete(e.users, c)
	switch {
	case e.lost && c.Token() != 0:
		return ErrLost
	case e.first.left && len(e.users) == 0:
		m.admit(c.req.Key, slices.DeleteFunc(m.keys[c.req.Key], func(o *memoryEntry) bool { return o == e }))
	}
	return nil
}

// Status implements [Store].
func (m *Memory) Status(ctx context.Context, key string) (Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return statusOf(m.keys[key]), ctx.Err()
}

func statusOf(entries []*memoryEntry) Status {
	var holders, waiters []Party
	for _, e := range entries {
		if e.inside {
			holders = append(holders, e.first.req.Party())
		} else {
			waiters = append(waiters, e.first.req.Party())
		}
	}
	return NewStatus(holders, waiters)
}

// Keys implements [Store].
func (m *Memory) Keys(ctx context.Context) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.keys)), ctx.Err()
}

// Notify implements [Notifier].
func (m *Memory) Notify(key string, c chan<- struct{}) (stop func(), reliable bool) {
	return m.changes.add(key, c), true
}

// Break implements [Breaker].
func (m *Memory) Break(ctx context.Context, key string) ([]Party, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	entries := m.keys[key]
	inside := countInside(entries)
	evicted := statusOf(entries).Holders
	var losers []*memoryClaim
	for _, e := range entries[:inside] {
		e.lost = true
		if e.first.Token() == 0 {
			close(e.first.settled)
		} else if !e.first.left {
			losers = append(losers, &e.first)
		}
		losers = slices.AppendSeq(losers, maps.Keys(e.users))
	}
	m.admit(key, slices.Delete(entries, 0, inside))
	m.mu.Unlock()
	for _, c := range losers {
		if c.req.OnLoss != nil {
			c.req.OnLoss()
		}
	}
	return evicted, nil
}
