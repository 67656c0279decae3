package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/wake"
)

// Memory is a fair [Store] for one process. Each change costs time in proportion
// to the key's requests, which a Locker keeps few. The zero value is ready for use.
type Memory struct {
	// mu guards the fields below and all entries. It is never held across OnLoss.
	mu       sync.Mutex
	keys     map[string][]*memoryEntry // holders and upgrades, then waiters in order
	last     fence.Token
	watchers wake.Keyed
	records  map[string]*Party // of abandoned work, by key
}

// memoryEntry is a request's place. Once that is granted, other claims can share it.
type memoryEntry struct {
	first   *memoryClaim // the request that made the entry
	claims  map[*memoryClaim]bool
	inside  bool // it holds, or is an upgrade
	lost    bool
	label   string
	granted time.Time // of its latest writer, or its first reader
}

func entryMode(e *memoryEntry) Mode { return e.first.req.Mode }

func (e *memoryEntry) party() Party {
	p := e.first.req.Party()
	p.Label, p.Granted = e.label, e.granted
	return p
}

// Ask implements [Store].
func (m *Memory) Ask(ctx context.Context, req Request) (Claim, error) {
	if err := req.Prepare(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &memoryClaim{store: m, req: req}
	c.entry = &memoryEntry{first: c, claims: map[*memoryClaim]bool{c: true}, inside: req.Mode == Upgrade, label: req.Label}

	m.mu.Lock()
	defer m.mu.Unlock()
	if req.Mode == Upgrade {
		if err := m.checkBase(&req); err != nil {
			return nil, err
		}
	}
	entries := m.keys[req.Key]
	place := placeOf(&req, entries)
	switch {
	case Blockers(req.Mode, entries[:place], entryMode) == nil:
		c.entry.inside = true
		place = countInside(entries)
		m.grant(c)
	case req.Try:
		return nil, ErrBusy
	default:
		c.settled = make(chan struct{})
	}
	m.set(req.Key, slices.Insert(entries, place, c.entry))
	return c, nil
}

func (m *Memory) checkBase(req *Request) error {
	base, ok := req.Base.(*memoryClaim)
	switch {
	case !ok || base.store != m || base.Token() == 0:
		return req.CheckBase(nil)
	case base.entry.lost || !base.entry.claims[base]:
		return ErrLost
	}
	return req.CheckBase(&base.req)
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
		// It starts from the clock, so that tokens also rise from one run to the next.
		m.last = fence.Token(max(time.Now().UnixMicro(), 0))
	}
	m.last++
	c.token.Store(uint64(m.last))
	if c.entry.granted.IsZero() || c.req.Mode != Shared {
		c.entry.granted = c.req.Arrival.Time()
		if c.settled != nil || c.req.Late {
			c.entry.granted = time.Now().Round(0)
		}
	}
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
	m.watchers.Send(key)
}

// remove removes some of a key's entries, and grants every request that then can be.
func (m *Memory) remove(key string, leaves func(*memoryEntry) bool) {
	entries := slices.DeleteFunc(m.keys[key], leaves)
	inside := countInside(entries)
	for i, e := range entries {
		// An upgrade has no reader behind it, since it has held them back.
		if e.first.Token() != 0 || e.lost || Blockers(entryMode(e), entries[:i], entryMode) != nil {
			continue
		}
		m.grant(e.first)
		if !e.inside {
			// It moves up, past the waiters that were not in its way.
			copy(entries[inside+1:i+1], entries[inside:i])
			entries[inside] = e
			e.inside = true
			inside++
		}
	}
	m.set(key, entries)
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
			holders = append(holders, e.party())
		} else {
			waiters = append(waiters, e.party())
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
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers.Add(key, c)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.watchers.Remove(key, c)
	}, true
}

// Break implements [Breaker]. The holders are told before anybody else is granted.
func (m *Memory) Break(ctx context.Context, key string) ([]Party, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	evicted, losers := m.markLost(key)
	for _, c := range losers {
		if c.req.OnLoss != nil {
			c.req.OnLoss()
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(key, func(e *memoryEntry) bool { return e.lost })
	return evicted, nil
}

// markLost marks the entries of a key's holders as lost, and leaves them in place.
func (m *Memory) markLost(key string) (evicted []Party, losers []*memoryClaim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entries := m.keys[key]
	for _, e := range entries[:countInside(entries)] {
		switch {
		case e.lost: // Another Break is telling it.
		case e.first.Token() == 0:
			close(e.first.settled) // It is an upgrade that still waits.
		default:
			losers = slices.AppendSeq(losers, maps.Keys(e.claims))
			if entryMode(e).Writes() {
				m.record(e)
			}
		}
		e.lost = true
	}
	return statusOf(entries).Holders, losers
}

// record notes that the writer e has left its work unfinished.
func (m *Memory) record(e *memoryEntry) {
	if m.records == nil {
		m.records = map[string]*Party{}
	}
	m.records[e.first.req.Key] = new(e.party())
	if len(m.records) < 2*KeysWithRecords {
		return
	}
	keys := slices.SortedFunc(maps.Keys(m.records), func(a, b string) int { return m.records[a].Since.Compare(m.records[b].Since) })
	for _, key := range keys[:len(keys)-KeysWithRecords] {
		delete(m.records, key)
	}
}
