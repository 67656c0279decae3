package store

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/lockdir/lockdir/fence"
)

// memoryClaim is a [Claim], a [Sharer], a [Verifier], a [Labeller] and a [Recorder].
type memoryClaim struct {
	store   *Memory
	entry   *memoryEntry
	req     Request
	token   atomic.Uint64
	settled chan struct{} // closed at the grant or the loss; nil if it never waited
	record  *Party        // what Abandoned found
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
	if e.lost || e.label != req.Label && !req.InnerReader() || req.Prepare() != nil {
		return nil
	}
	entries := m.keys[req.Key]
	ahead := slices.Clone(entries[:placeOf(&req, entries)])
	ahead = slices.DeleteFunc(ahead, func(other *memoryEntry) bool { return other == e })
	if !req.InnerReader() && Blockers(req.Mode, ahead, entryMode) != nil {
		return nil
	}
	next := &memoryClaim{store: m, entry: e, req: req}
	e.claims[next] = true
	m.grant(next)
	return next
}

func (c *memoryClaim) Verify() error { return c.holding(func(*Memory) {}) }

func (c *memoryClaim) Release() error {
	m, e := c.store, c.entry
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(e.claims, c)
	switch {
	case e.lost && c.Token() != 0:
		return ErrLost // Break removes the entry, once all its holders have been told.
	case len(e.claims) == 0:
		m.remove(c.req.Key, func(other *memoryEntry) bool { return other == e })
	}
	return nil
}

// holding runs do under the store's mutex, unless c has been lost.
func (c *memoryClaim) holding(do func(m *Memory)) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if c.entry.lost {
		return ErrLost
	}
	do(c.store)
	return nil
}

func (c *memoryClaim) SetLabel(text string) error {
	return c.holding(func(m *Memory) {
		c.entry.label = text
		m.watchers.Send(c.req.Key)
	})
}

func (c *memoryClaim) Abandoned() (Party, bool, error) {
	err := c.holding(func(m *Memory) { c.record = m.records[c.req.Key] })
	if c.record == nil {
		return Party{}, false, err
	}
	return *c.record, true, err
}

func (c *memoryClaim) Repaired() error {
	return c.holding(func(m *Memory) {
		if m.records[c.req.Key] == c.record {
			delete(m.records, c.req.Key)
		}
	})
}

func (c *memoryClaim) Abandon() error {
	_ = c.holding(func(m *Memory) { m.record(c.entry) }) // Release reports a loss too.
	return c.Release()
}
