//go:build unix

package interleave

import (
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/wake"
)

// advance makes one move.
func (w *world) advance() {
	w.makeTrouble()
	var able, eager []*thread
	for t := range w.threads {
		if w.move(t) == nil {
			continue
		}
		able = append(able, t)
		if t.stalledUntil <= w.steps {
			eager = append(eager, t)
		}
	}
	switch {
	case len(able) == 0:
		if w.checksWakeUps() {
			w.checkSleepers()
		}
		if !w.idle(stillAfter) {
			w.standStill()
		}
		return
	case len(eager) == 0:
		// The first stall to end does so now, or the stalled would only take turns.
		w.last = slices.MinFunc(able, func(a, b *thread) int { return a.stalledUntil - b.stalledUntil })
		w.last.stalledUntil = 0
	case !slices.Contains(eager, w.last) || w.plan.Lockstep || oneIn(w.random, w.plan.Burst):
		w.last = pick(w.random, eager...)
	}
	w.move(w.last)()
}

// move returns what t can do now, or nil.
func (w *world) move(t *thread) func() {
	p := t.paused
	switch {
	case t.dead || time.Now().Before(t.frozenUntil):
		return nil
	case p == nil:
		return w.delivery(t)
	case p.untilStill || p.ready != nil && !p.ready():
		return nil
	}
	return func() {
		w.log(t.name, w.describe(p))
		w.maybeFault(t, p)
		w.resume(t, p)
		w.maybeStall(t, p)
	}
}

func (w *world) resume(t *thread, p *pause) {
	t.paused = nil
	if p.do != nil {
		p.do()
	}
	close(p.resume)
	w.settle()
	w.observe(t, p)
	w.observeWord(t, p)
	t.lastOp = p.op
}

func (w *world) maybeFault(t *thread, p *pause) {
	if w.plan.Faults == "" || !onMapping(p.op) {
		return
	}
	if p.op == w.plan.Faults && oneIn(w.random, 3) || oneIn(w.random, 100) {
		w.log(t.name, "  meets a fault")
		w.counts["fault"]++
		p.fault = syscall.EFAULT
	}
}

// maybeStall lets the others run far ahead of t, which has just made done. That is
// likeliest at the run's weak spot, and in the middle of a claim.
func (w *world) maybeStall(t *thread, done *pause) {
	odds, lengths := 60, []int{10, 60, 200}
	switch next := t.paused; {
	case w.plan.Lockstep:
		return
	case next == nil:
	case w.plan.Laggard:
		if t.contender == w.contenders[0] && w.plan.StallAfter == done.op && w.claiming(t.contender) {
			t.stalledUntil = w.steps + 600
		}
		return
	case w.plan.Duel:
		if w.plan.StallAfter != done.op && w.plan.StallBefore != next.op {
			return
		}
		odds, lengths = 1, []int{60}
	case w.plan.StallAfter == done.op && w.claiming(t.contender) || w.plan.StallBefore == next.op:
		odds, lengths = 2, []int{30, 100, 400}
	case w.claiming(t.contender):
		odds = 15
	}
	if oneIn(w.random, odds) {
		t.stalledUntil = w.steps + w.random.IntN(pick(w.random, lengths...))
	}
}

func (w *world) makeTrouble() {
	c := pick(w.random, w.contenders...)
	t := pick(w.random, c.threads...)
	switch {
	case c.dead || c.finished:
	case t.cancel != nil && oneIn(w.random, 20):
		w.log(t.name, "is cancelled")
		t.cancel()
		t.cancel, w.still = nil, false
		w.settle()
	case w.plan.Kills && w.counts["kill"] < len(w.contenders)-1 && oneIn(w.random, 250):
		w.log(c.name, "is killed")
		w.counts["kill"]++
		w.kill(c)
	case w.plan.Freezes && w.counts["freeze"] < 3 && oneIn(w.random, 150):
		w.log(c.name, "is frozen")
		w.counts["freeze"]++
		c.frozenUntil = time.Now().Add(upTo(w.random, pick(w.random, 20*time.Millisecond, 3*time.Second)))
	case w.plan.Spoils && w.timesSpoiled() < 3 && len(w.markedAt) > 0 && oneIn(w.random, 15):
		w.spoilMarksFile()
	case w.plan.Deletes && w.counts["deletion"] < 3 && oneIn(w.random, 50):
		w.deleteLockFile(c)
	}
}

// deleteLockFile removes one of c's, as a cleaner might.
func (w *world) deleteLockFile(c *contender) {
	locks := w.find("lock", func(f *file) bool { return f.by == c })
	if locks == nil {
		return
	}
	slices.SortFunc(locks, func(a, b *file) int { return cmp.Compare(a.path, b.path) })
	f := pick(w.random, locks...)
	w.log("--", w.describe(&pause{op: seam.Remove, path: f.path}))
	w.counts["deletion"]++
	w.must(os.Remove(f.path))
	w.forget(f)
}

// standStill is the move when everybody sleeps, holds on or rests. First it makes the
// sleepers look: if that gets one a grant, it had missed a wake-up. The next time
// it lets one of the others go on.
func (w *world) standStill() {
	if !w.checksWakeUps() {
		return
	}
	var idlers []*pause
	for t := range w.threads {
		if t.paused != nil && t.paused.untilStill {
			idlers = append(idlers, t.paused)
		}
	}
	if w.still && len(idlers) > 0 {
		pick(w.random, idlers...).untilStill, w.still = false, false
		return
	}
	w.still = true
	w.counts["stillness"]++
	for t := range w.threads {
		if len(t.watches) > 0 {
			w.log(t.name, "is woken for no reason")
			wake.Send(t.watches[0].wake)
			w.settle()
		}
	}
}
