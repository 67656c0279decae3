package lockfile

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/lockdir/lockdir/store"
)

const (
	// With no tickets to show that other processes wait, a lock file passes
	// between goroutines for maxRun, and then they leave the key alone for rest.
	maxRun = 20 * time.Millisecond
	rest   = time.Millisecond
)

// moment is a time on the monotonic clock. The zero value is long ago.
type moment struct{ sinceEpoch atomic.Int64 }

var epoch = time.Now().Add(-time.Hour)

func (m *moment) set() { m.sinceEpoch.Store(int64(time.Since(epoch))) }

func (m *moment) within(d time.Duration) bool {
	return (time.Since(epoch) - time.Duration(m.sinceEpoch.Load())).Abs() < d
}

// hold registers a grant, so that audits tell it of a loss.
func (s *Store) hold(c *Claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.trace.holders++; c.trace.holders == 1 && c.order == nil {
		c.trace.grantedAt.set()
	}
	s.held[c] = struct{}{}
	s.arm()
}

// Share implements [store.Sharer]. The lock file has kept out every rival since
// its own step 2 of [Claim.Try], so safety needs only steps 3 and 4, and it
// lists only for the sake of order.
func (c *Claim) Share(req store.Request) store.Claim {
	t := c.trace
	passing := req.Mode != store.Shared
	if c.order == nil && passing && !t.grantedAt.within(maxRun) {
		c.store.restAt.set()
		return nil
	}
	if req.Prepare() != nil || t.home.retired.Load() {
		return nil
	}
	next := &Claim{store: c.store, req: req, order: c.order, trace: t}
	if !next.isNext() || next.draw() != nil {
		return nil // asking afresh meets an error again, and reports it
	}
	c.passed = passing
	return next
}

// isNext reports whether a claim that shares a lock file need not yield to anybody.
// One listing answers for all the goroutines that had arrived by then.
func (c *Claim) isNext() bool {
	t := c.trace
	if c.req.Rank == 0 && c.req.Arrival < store.Arrival(t.aloneAt.Load()) {
		return true
	}
	dir, err := t.home.borrow(t.keyName)
	if err != nil {
		return false
	}
	now := store.Arrive()
	view, err := c.look(dir)
	if err != nil {
		_ = dir.Close()
		return false
	}
	t.home.giveBack(dir)
	if view.size == 0 {
		t.aloneAt.Store(int64(now))
	}
	return view.blockers == nil
}

// Release implements [store.Claim]. If a file cannot be removed, it returns the
// error, and the store keeps trying.
func (c *Claim) Release() error {
	s, t := c.store, c.trace
	if t == nil {
		return nil
	}
	if c.token == 0 {
		c.trace = nil
		return unless(store.ErrLost, s.erase(t))
	}
	s.mu.Lock()
	_, held := s.held[c]
	again, shared := c.released, t.holders > 1
	c.released = true
	delete(s.held, c)
	s.mu.Unlock()
	if again {
		return nil
	}
	var err error
	if shared && !c.passed {
		err = c.Verify() // before it stops counting, so that the files stay
	}
	s.mu.Lock()
	t.holders--
	last := t.holders == 0
	s.mu.Unlock()
	if last {
		if c.order == nil {
			s.releasedAt.set()
		}
		err = errors.Join(err, s.erase(t))
	}
	if !held && !errors.Is(err, store.ErrLost) {
		return errors.Join(store.ErrLost, err)
	}
	return err
}

// Verify implements [store.Verifier].
func (c *Claim) Verify() error { return c.trace.verify() }

// Inheritable implements [store.Inheriter]. The descriptor is that of the owner
// record, so it keeps alive every request that shares the record.
func (c *Claim) Inheritable() (*os.File, error) { return c.trace.home.owner.Inheritable() }

// HandTo implements [store.Inheriter], for every request that shares the record.
func (c *Claim) HandTo(pid int) error { return c.trace.home.owner.HandTo(pid) }
