package main

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/store"
)

// table is about the least that a [store.Store] can be: a row for each holder, and
// no queue. In a database, each stretch under the mutex would be a transaction, and
// something would have to remove the rows of the dead.
type table struct {
	mu      sync.Mutex
	rows    map[string][]*claim // by key: the holders, and an upgrade that waits
	last    fence.Token         // one counter for all keys
	changed chan struct{}       // closed and replaced when a row goes
}

func newTable() *table {
	return &table{rows: map[string][]*claim{}, changed: make(chan struct{})}
}

func (t *table) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	if err := req.Prepare(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if req.Mode == store.Upgrade {
		if err := req.CheckBase(t.granted(req.Base)); err != nil {
			return nil, err
		}
	}
	c := &claim{table: t, req: req}
	switch {
	case t.grant(c):
	case req.Try:
		return nil, store.ErrBusy
	case req.Mode == store.Upgrade:
		t.insert(c) // holds back new readers while it waits
	}
	return c, nil
}

// granted returns the request of base, or nil if that is no grant of this table.
func (t *table) granted(base store.Claim) *store.Request {
	c, ok := base.(*claim)
	if !ok || c.table != t || c.token == 0 {
		return nil
	}
	return &c.req
}

// grant gives c its token, unless another row is in the way.
func (t *table) grant(c *claim) bool {
	if c.token == 0 {
		modeOf := func(other *claim) store.Mode { return other.req.Mode }
		if store.Blockers(c.req.Mode, t.others(c), modeOf) != nil {
			return false
		}
		t.last++
		c.token = t.last
		t.insert(c)
	}
	return true
}

func (t *table) others(c *claim) []*claim {
	return slices.DeleteFunc(slices.Clone(t.rows[c.req.Key]), func(other *claim) bool { return other == c })
}

func (t *table) insert(c *claim) { t.rows[c.req.Key] = append(t.others(c), c) }

func (t *table) Status(ctx context.Context, key string) (store.Status, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var holders []store.Party
	for _, c := range t.rows[key] {
		holders = append(holders, c.req.Party())
	}
	return store.NewStatus(holders, nil), ctx.Err()
}

func (t *table) Keys(ctx context.Context) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.rows)), ctx.Err()
}

// claim is a [store.Claim].
type claim struct {
	table *table
	req   store.Request
	token fence.Token // zero until the grant
}

func (c *claim) Token() fence.Token {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	return c.token
}

func (c *claim) Wait(ctx context.Context) error {
	for {
		c.table.mu.Lock()
		granted, changed := c.table.grant(c), c.table.changed
		c.table.mu.Unlock()
		if granted {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *claim) Release() error {
	t := c.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[c.req.Key] = t.others(c)
	if len(t.rows[c.req.Key]) == 0 {
		delete(t.rows, c.req.Key)
	}
	close(t.changed)
	t.changed = make(chan struct{})
	return nil
}
