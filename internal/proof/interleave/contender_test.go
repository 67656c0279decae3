//go:build unix

package interleave

import (
	"context"
	"sync"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

// contender stands for a process.
type contender struct {
	w        *world
	name     string
	ordered  bool
	ignorant bool // it may not open the marks file, and so knows nothing of marks and bells

	// These are set before its second goroutine starts.
	store interface {
		store.Store
		Close() error
	}
	locks *lockdir.Locker

	// The scheduler owns these.
	threads        []*thread  // those with a script come first
	requests       []*request // from the asking until the refusal, or the end of the release
	frozenUntil    time.Time
	finished, dead bool
}

// thread is one goroutine of a contender: one with a script, or one that a timer of the
// library has started.
type thread struct {
	*contender
	name   string
	script []action

	// The scheduler owns these.
	paused       *pause
	watches      []*watch
	listing      *listing
	cancel       func()   // ends a request that the scheduler may cancel
	inquiry      *inquiry // a status or a break that is under way
	posted       *file    // a ticket for which it has yet to add to the wants
	lastOp       seam.Op
	stalledUntil int // a step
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

// live opens the store, runs the scripts side by side, and closes it.
func (c *contender) live(ctx context.Context, threads []*thread) {
	first := threads[0]
	c.w.become(first)
	first.step("starts", func() {})
	if c.locks == nil {
		if err := c.open(); err != nil {
			first.expectNil("open", err)
			return
		}
	}
	var others sync.WaitGroup
	for _, t := range threads[1:] {
		others.Go(func() {
			c.w.become(t)
			t.follow(ctx)
		})
	}
	first.follow(ctx)
	others.Wait()
	first.step("closes", func() {})
	first.expectNil("close", c.store.Close())
	first.step("ends", func() { c.finished = true })
}

func (t *thread) follow(ctx context.Context) {
	t.step("begins its script", func() {})
	for _, a := range t.script {
		if ctx.Err() == nil {
			t.act(ctx, a)
		}
	}
}

// step waits for its turn, and has the scheduler run do.
func (t *thread) step(what string, do func()) { t.w.pause(t, &pause{what: what, do: do}) }

func (t *thread) expectNil(what string, err error) {
	if err != nil {
		t.step(what+" fails", func() { t.w.fail("%s: %s: %v", t.name, what, err) })
	}
}

func (t *thread) act(ctx context.Context, a action) {
	switch a.verb {
	case breakKey:
		t.inquire(a, func() (bool, error) {
			evicted, err := t.locks.Break(ctx, a.keys[0])
			return len(evicted) > 0, err
		})
	case look:
		t.inquire(a, func() (bool, error) {
			status, err := t.store.Status(ctx, a.keys[0])
			return len(status.Holders) > 0, err
		})
	case probe:
		t.inquire(a, func() (bool, error) { return t.store.(store.Prober).IsHeld(ctx, a.keys[0]) })
	case prune:
		t.step("prunes", func() {})
		_, err := t.locks.Prune(ctx)
		t.expectNil("prune", err)
	default:
		r := &request{action: a, by: t}
		lease := t.ask(ctx, r, func(ctx context.Context, opts ...lockdir.Option) (*lockdir.Lease, error) {
			return t.locks.AcquireAll(ctx, a.keys, opts...)
		})
		if lease == nil {
			return
		}
		t.hold(r)
		if a.verb == upgrade {
			up := &request{action: a, by: t, base: r}
			up.verb, up.mode = a.then, store.Upgrade
			if lease := t.ask(ctx, up, lease.Upgrade); lease != nil {
				t.hold(up)
				t.release(up, lease.Release)
			}
		}
		t.release(r, lease.Release)
	}
}

// inquire runs a call that says whether the key had a holder.
func (t *thread) inquire(a action, call func() (held bool, err error)) {
	t.step("begins a "+string(a.verb), func() { t.w.inquiring(t, a) })
	held, err := call()
	t.step("ends the "+string(a.verb), func() { t.w.inquired(t, held) })
	t.expectNil(string(a.verb), err)
}

func (t *thread) ask(ctx context.Context, r *request, call func(context.Context, ...lockdir.Option) (*lockdir.Lease, error)) *lockdir.Lease {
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
	t.step("asks: "+r.String(), func() {
		t.w.asked(r)
		if r.verb == cancelled {
			t.cancel = cancel
		}
	})
	lease, err := call(ctx, opts...)
	if err != nil {
		t.step("is refused", func() { t.w.refused(r, err) })
		return nil
	}
	t.step("is granted", func() {
		t.w.granted(r, lease.Token())
		t.stalledUntil = t.w.steps + r.works
	})
	return lease
}

func (t *thread) hold(r *request) {
	w := t.w
	switch {
	case w.plan.Race:
		w.pause(t, &pause{what: "has won", ready: func() bool { return w.answered == len(w.contenders) }})
	case r.hold > 0 && w.checksWakeUps():
		w.pause(t, &pause{what: "has held until all was still", untilStill: true})
	default:
		time.Sleep(r.hold)
	}
}

func (t *thread) release(r *request, release func() error) {
	t.step("releases", func() { t.w.releasing(r) })
	err := release()
	t.step("has released", func() {
		t.w.released(r, err)
		t.stalledUntil = t.w.steps + r.thinks
	})
	if r.rests && t.w.checksWakeUps() {
		t.w.pause(t, &pause{what: "has rested", untilStill: true})
	}
}
