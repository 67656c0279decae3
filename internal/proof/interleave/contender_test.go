//go:build unix

package interleave

import (
	"context"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/local"
	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

// contender stands for a process. It has one goroutine, because package synctest
// cannot tell that a second one is blocked on a mutex of the first.
type contender struct {
	w       *world
	name    string
	ordered bool
	script  []action

	// The contender's goroutine owns these.
	store interface {
		store.Store
		Close() error
	}
	locks *lockdir.Locker

	// The scheduler owns these.
	owner          string // its record's name
	paused, audit  *pause
	watches        []*watch
	listing        *listing
	asking         []*request
	cancel         func()  // ends a request that the scheduler may cancel
	heldAtDraw     []*file // its lock files when it last drew a token
	breaking       bool
	stalledUntil   int // a step
	frozenUntil    time.Time
	finished, dead bool
}

func (c *contender) open() (err error) {
	if c.ordered {
		c.store, err = ticketqueue.Open(c.w.dir)
	} else {
		c.store, err = lockfile.Open(c.w.dir)
	}
	var opts []lockdir.LockerOption
	if c.w.plan.WritersFirst {
		opts = append(opts, lockdir.WritersFirst())
	}
	c.locks = lockdir.New(c.store, opts...)
	return err
}

func (c *contender) use(ctx context.Context, key string) error {
	return c.locks.Do(ctx, key, func(context.Context, *lockdir.Lease) error { return nil })
}

func (c *contender) live(ctx context.Context) {
	c.step("starts", func() {})
	if c.locks == nil {
		if err := c.open(); err != nil {
			c.expectNil("open", err)
			return
		}
	}
	for _, a := range c.script {
		if ctx.Err() == nil {
			c.act(ctx, a)
		}
	}
	c.expectNil("close", c.store.Close())
	c.step("ends", func() { c.finished = true })
}

// step waits for its turn, and has the scheduler run do.
func (c *contender) step(what string, do func()) { c.w.pause(&pause{by: c, what: what, do: do}) }

func (c *contender) expectNil(what string, err error) {
	if err != nil {
		c.step(what+" fails", func() { c.w.fail("%s: %s: %v", c.name, what, err) })
	}
}

func (c *contender) act(ctx context.Context, a action) {
	switch a.verb {
	case breakKey:
		c.step("breaks "+a.keys[0], func() { c.breaking = true })
		_, err := c.locks.Break(ctx, a.keys[0])
		c.step("has broken", func() { c.breaking = false })
		c.expectNil("break", err)
	case prune:
		_, err := c.locks.Prune(ctx)
		c.expectNil("prune", err)
	case look:
		_, err := c.locks.Status(ctx, a.keys[0])
		c.expectNil("status", err)
	case relay:
		c.relay(ctx, a)
	default:
		r := &request{action: a, by: c}
		lease := c.ask(ctx, r, func(ctx context.Context, opts ...lockdir.Option) (*lockdir.Lease, error) {
			return c.locks.AcquireAll(ctx, a.keys, opts...)
		})
		if lease == nil {
			return
		}
		c.hold(r)
		if a.verb == upgrade {
			up := &request{action: a, by: c, base: r}
			up.verb, up.mode = a.then, store.Upgrade
			if lease := c.ask(ctx, up, lease.Upgrade); lease != nil {
				c.hold(up)
				c.release(up, lease.Release)
			}
		}
		c.release(r, lease.Release)
	}
}

func (c *contender) ask(ctx context.Context, r *request, call func(context.Context, ...lockdir.Option) (*lockdir.Lease, error)) *lockdir.Lease {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opts := []lockdir.Option{lockdir.Label(r.label)}
	switch {
	case r.mode == store.Shared:
		opts = append(opts, lockdir.Shared())
	case r.mode == store.Upgradable:
		opts = append(opts, lockdir.Upgradable())
	case r.mode.Slots() > 0:
		opts = append(opts, lockdir.Slots(r.mode.Slots()))
	}
	switch r.verb {
	case try:
		opts = append(opts, lockdir.SkipIfBusy())
	case bounded:
		opts = append(opts, lockdir.WaitAtMost(r.limit))
	}
	c.step("asks: "+r.String(), func() {
		if c.w.asked(r); r.verb == cancelled {
			c.cancel = cancel
		}
	})
	lease, err := call(ctx, opts...)
	if err != nil {
		c.step("is refused", func() { c.w.refused(r, err) })
		return nil
	}
	c.step("is granted", func() { c.w.granted(r, lease.Token()) })
	return lease
}

func (c *contender) hold(r *request) {
	w := c.w
	switch {
	case w.plan.Race:
		w.pause(&pause{by: c, what: "has won", ready: func() bool { return w.answered == len(w.contenders) }})
	case r.hold > 0 && w.checksWakeUps():
		w.pause(&pause{by: c, what: "has held until all was still", untilStill: true})
	default:
		time.Sleep(r.hold)
	}
}

func (c *contender) release(r *request, release func() error) {
	c.step("releases", func() { c.w.releasing(r) })
	err := release()
	c.step("has released", func() { c.w.released(r, err) })
	if r.rests && c.w.checksWakeUps() {
		c.w.pause(&pause{by: c, what: "has rested", untilStill: true})
	}
}

// relay plays two goroutines of one process, of which the second queues in memory.
func (c *contender) relay(ctx context.Context, a action) {
	queue := local.New(c.store)
	var requests []*request
	var claims []*local.Request
	for range 2 {
		r := &request{action: a, by: c}
		c.step("asks: "+r.String(), func() { c.w.asked(r) })
		claim, err := queue.Ask(ctx, store.Request{Key: a.keys[0], Label: a.label}, nil)
		if c.expectNil("ask", err); err == nil {
			requests, claims = append(requests, r), append(claims, claim)
		}
	}
	for i, claim := range claims {
		c.expectNil("wait", claim.Wait())
		c.step("is granted", func() { c.w.granted(requests[i], claim.Token()) })
		c.hold(requests[i])
		c.release(requests[i], claim.Release)
	}
}
