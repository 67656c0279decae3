//go:build unix

package interleave

import (
	"slices"
	"time"

	"github.com/lockdir/lockdir/internal/wake"
)

// advance makes one move.
func (w *world) advance() {
	w.makeTrouble()
	var able, eager []*contender
	for _, c := range w.contenders {
		if w.move(c) != nil {
			if able = append(able, c); c.stalledUntil <= w.steps {
				eager = append(eager, c)
			}
		}
	}
	switch {
	case len(able) == 0:
		if !w.idle(stillAfter) {
			w.standStill()
		}
		return
	case len(eager) == 0:
		w.last = pick(w.random, able...)
	case !slices.Contains(eager, w.last) || w.plan.Lockstep || oneIn(w.random, 3):
		w.last = pick(w.random, eager...)
	}
	w.move(w.last)()
}

// move returns what c can do now, or nil.
func (w *world) move(c *contender) func() {
	p := c.paused
	switch {
	case c.dead || time.Now().Before(c.frozenUntil):
		return nil
	case c.audit != nil && (p == nil || p.op == "" && c.listing == nil):
		// An audit may need a mutex that is held across file operations, so it
		// runs between those, and in one piece.
		return func() {
			w.log(c, "audits")
			for w.auditing = true; c.audit != nil; {
				w.resume(c, &c.audit)
			}
			w.auditing = false
		}
	case p == nil:
		return w.delivery(c)
	case p.untilStill || p.ready != nil && !p.ready():
		return nil
	}
	return func() {
		w.log(c, w.describe(p))
		w.resume(c, &c.paused)
		w.maybeStall(c, p)
	}
}

func (w *world) resume(c *contender, slot **pause) {
	p := *slot
	*slot = nil
	if p.do != nil {
		p.do()
	}
	close(p.resume)
	w.settle()
	w.observe(c, p)
}

// maybeStall lets the others run far ahead of c, which has just made done. That is
// likeliest at the run's weak spot, and in the middle of a claim.
func (w *world) maybeStall(c *contender, done *pause) {
	odds, lengths := 40, []int{10, 60, 200}
	switch next := c.paused; {
	case w.plan.Lockstep:
		return
	case next == nil:
	case w.plan.Laggard:
		if c == w.contenders[0] && w.plan.StallAfter == done.op && w.claiming(c) {
			c.stalledUntil = w.steps + 400
		}
		return
	case w.plan.StallAfter == done.op && w.claiming(c) || w.plan.StallBefore == next.op:
		odds, lengths = 2, []int{100, 400}
	case w.claiming(c):
		odds = 10
	}
	if oneIn(w.random, odds) {
		c.stalledUntil = w.steps + w.random.IntN(pick(w.random, lengths...))
	}
}

func (w *world) makeTrouble() {
	c := pick(w.random, w.contenders...)
	switch {
	case c.dead || c.finished:
	case c.cancel != nil && oneIn(w.random, 12):
		w.log(c, "is cancelled")
		c.cancel()
		c.cancel, w.still = nil, false
		w.settle()
	case w.plan.Kills && w.counts["kill"] < len(w.contenders)-1 && oneIn(w.random, 150):
		w.log(c, "is killed")
		w.counts["kill"]++
		w.kill(c)
	case w.plan.Freezes && w.counts["freeze"] < 3 && oneIn(w.random, 100):
		w.log(c, "is frozen")
		w.counts["freeze"]++
		c.frozenUntil = time.Now().Add(upTo(w.random, 3*time.Second))
	}
}

// standStill is the move when everybody sleeps, holds on or rests. First it makes the
// sleepers look: if that gets one a grant, it had missed a wake-up. The next time
// it lets one of the others go on.
func (w *world) standStill() {
	if !w.checksWakeUps() {
		return
	}
	var idlers []*pause
	for _, c := range w.contenders {
		if c.paused != nil && c.paused.untilStill {
			idlers = append(idlers, c.paused)
		}
	}
	if w.still && len(idlers) > 0 {
		pick(w.random, idlers...).untilStill, w.still = false, false
		return
	}
	w.still = true
	w.counts["stillness"]++
	for _, c := range w.contenders {
		if len(c.watches) > 0 {
			w.log(c, "is woken for no reason")
			wake.Send(c.watches[0].wake)
		}
	}
}
