//go:build unix

package interleave

import (
	"math/rand/v2"
	"time"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

// plan is the kind of run. Each has only some of the troubles and verbs, since a
// run with all of them rarely gets deep into any.
type plan struct {
	Contenders, Unordered int  // the first Unordered use the lockfile store
	Goroutines            int  // the most that a contender has
	Ignorant              int  // which contender knows nothing of marks, counted from 1; zero for none
	Hot                   bool // each goroutine does the same again and again
	Duel                  bool // stalls are short, and come at the weak spots alone
	WritersFirst          bool
	Cold                  bool // they race to create the directory
	SharedDir             bool
	Race                  bool // all try one free key at once, and do no more

	Lockstep                bool    // nobody gets far ahead, so that claims collide
	Laggard                 bool    // the first always stalls at a weak spot, and the others never
	StallBefore, StallAfter seam.Op // the weak spots; the second, only during a claim

	Spread int // over how many steps the goroutines begin
	Burst  int // how many steps in a row one makes, on average

	Kills, Freezes, Drops bool
	Spoils, Deletes       bool    // the marks file, and lock files
	Faults                seam.Op // the operation on the mapping that faults most; empty if none does
	Verbs                 []verb
	Modes                 []store.Mode
	Keys                  []string
}

type verb string

const (
	acquire    verb = "acquire"
	try        verb = "try"
	bounded    verb = "wait-at-most"
	cancelled  verb = "cancel"
	acquireAll verb = "acquire-all"
	upgrade    verb = "upgrade"
	breakKey   verb = "break"
	prune      verb = "prune"
	look       verb = "status"
	probe      verb = "is-held"
)

func newPlan(r *rand.Rand) plan {
	p := plan{
		Contenders: 3 + r.IntN(2), WritersFirst: oneIn(r, 5), Cold: oneIn(r, 6), SharedDir: oneIn(r, 4),
		Verbs: []verb{acquire}, Modes: []store.Mode{store.Exclusive}, Keys: []string{"a"},
		Goroutines: 1, Spread: 40, Burst: pick(r, 3, 3, 10),
	}
	p.Unordered = pick(r, 0, 0, 0, 1, p.Contenders)
	p.StallBefore = pick(r, "none", seam.Link, seam.Draw, seam.Remove, seam.Open, seam.Stat, seam.Stat, seam.Create)
	p.StallAfter = pick(r, "none", seam.Draw, seam.Draw, seam.List, seam.Open)
	p.Lockstep = oneIn(r, 5)
	if oneIn(r, 5) {
		p.Ignorant = 1 + r.IntN(2)
	}
	if oneIn(r, 2) {
		return p.heated(r)
	}
	p.Race = oneIn(r, 6)
	if p.Race {
		p.Lockstep = !oneIn(r, 4)
		p.Unordered, p.Drops = pick(r, 0, 2, p.Contenders), oneIn(r, 2)
		return p
	}
	if oneIn(r, 2) {
		p.Kills, p.Freezes, p.Drops = oneIn(r, 2), oneIn(r, 2), oneIn(r, 2)
	}
	if oneIn(r, 4) {
		// The requests whose token has to outdo more than one claim's.
		p.Verbs = append(p.Verbs, pick(r, []verb{upgrade, upgrade}, []verb{acquireAll}, []verb{acquireAll, breakKey})...)
		p.StallBefore, p.StallAfter = "none", pick(r, seam.Draw, seam.Draw, seam.List)
		p.Contenders, p.Lockstep, p.Laggard = 3, false, !oneIn(r, 4)
		return p
	}
	p.Goroutines = pick(r, 1, 2, 3)
	if p.Goroutines > 1 {
		p.Contenders = 2 + r.IntN(2)
	}
	for range 1 + r.IntN(3) {
		v := pick(r, try, try, bounded, cancelled, acquireAll, upgrade, upgrade, breakKey, breakKey, prune, look)
		p.Verbs = append(p.Verbs, v, v)
	}
	for _, m := range []store.Mode{store.Shared, store.Shared, store.Upgradable, store.Slots(2), store.Slots(1 + r.IntN(3))} {
		if oneIn(r, 3) {
			p.Modes = append(p.Modes, m)
		}
	}
	if oneIn(r, 5) {
		p.Keys = append(p.Keys, "b")
	}
	return p
}

// heated makes p a run in which lock files idle and listings are used again. That takes few
// contenders, each of which has the key to itself for a while.
func (p plan) heated(r *rand.Rand) plan {
	p.Hot, p.Cold, p.Lockstep = true, false, false
	p.Contenders, p.Goroutines = pick(r, 2, 2, 3), pick(r, 1, 1, 2)
	p.Spread, p.Burst = pick(r, 40, 150), pick(r, 3, 10, 30)
	p.Unordered = pick(r, 0, 0, 1, p.Contenders)
	p.StallBefore = pick(r, "none", seam.Link, seam.Ring, seam.Mark, seam.Unmark, seam.Unmark, seam.Want, seam.Remove, seam.Draw)
	p.StallAfter = pick(r, "none", "none", seam.Ring, seam.Unmark, seam.Want, seam.List)
	p.Verbs = append(p.Verbs, pick(r, acquire, try, try, upgrade, cancelled, bounded, look, probe, breakKey))
	p.Modes = pick(r, p.Modes, p.Modes, []store.Mode{store.Exclusive, store.Shared}, []store.Mode{store.Slots(2)})
	if p.Verbs[1] == upgrade {
		p.Modes, p.Ignorant = []store.Mode{store.Shared}, r.IntN(3)
	}
	switch r.IntN(12) {
	case 0, 1:
		p.Faults = pick(r, seam.Ring, seam.Ring, seam.Unmark, seam.Unmark, seam.Peek, seam.Mark, seam.Want, seam.Finish)
	case 2:
		p.Spoils = true
	case 3:
		p.Deletes = true
	case 4:
		p.Kills, p.Freezes = oneIn(r, 2), true
	case 5, 6, 7, 8:
		return p.duel(r)
	}
	return p
}

// duel makes p a run that aims at one rule of the marks. Two contenders without a queue
// keep their key hot for longest.
func (p plan) duel(r *rand.Rand) plan {
	p.Contenders, p.Goroutines, p.Ignorant, p.Unordered = 2, 1, 0, 2
	p.Verbs, p.Modes, p.Burst = []verb{acquire, pick(r, acquire, try)}, []store.Mode{store.Exclusive}, 30
	p.Duel, p.StallBefore, p.StallAfter = true, "none", "none"
	switch r.IntN(7) {
	case 0:
		p.StallBefore = seam.Link
	case 1:
		p.StallBefore = seam.Unmark
	case 2:
		p.StallBefore = pick(r, seam.Mark, seam.Mark, seam.Link)
	case 3:
		p.Faults = seam.Ring
	case 4:
		p.Spoils = true
	case 5:
		// The third stands by, while the others collide and release.
		p.Contenders, p.Burst, p.Spread = 3, 3, 20
		p.StallBefore, p.StallAfter = pick(r, seam.Link, seam.Want, seam.Remove), seam.Want
	case 6:
		p.Unordered, p.Contenders, p.Faults = 1, 3, seam.Unmark
	}
	return p
}

// calm reports whether every change reaches its waiter as an event.
func (p plan) calm() bool {
	return !p.Kills && !p.Freezes && !p.Drops && !p.Spoils && !p.Deletes && p.Faults == ""
}

// action is one line of a contender's script.
type action struct {
	verb          verb
	keys          []string
	mode          store.Mode
	label         string
	limit         time.Duration // of a bounded wait
	hold          time.Duration // in a calm run, any means until all is still
	works, thinks int           // for how many steps it lets others go first, while it holds and afterwards
	rests         bool          // after its release, until all is still: no later event can then hide a lost one
	then          verb          // how an upgrade asks
}

// longestLimit keeps a bounded wait from ending in what looks like stillness.
const longestLimit = stillAfter / 4

func (p plan) script(r *rand.Rand, goroutines int) (script []action) {
	if p.Race {
		return []action{{verb: try, keys: p.Keys}}
	}
	lines := 1 + r.IntN(4/goroutines+1)
	if p.Duel {
		lines = 5
	}
	for range lines {
		a := action{
			verb: pick(r, p.Verbs...), keys: []string{pick(r, p.Keys...)}, mode: pick(r, p.Modes...),
			label: pick(r, "", "", "", "label"), rests: oneIn(r, 2), limit: 1 + upTo(r, longestLimit),
			hold: pick(r, 0, 0, 0, upTo(r, time.Millisecond)), then: pick(r, acquire, acquire, try, bounded, cancelled),
		}
		switch {
		case a.verb == acquireAll && goroutines == 1:
			a.keys = []string{"b", "a"}
		case a.verb == upgrade:
			a.mode = store.Upgradable
		}
		if p.Hot {
			a.label, a.hold = "", 0
			for range 1 + r.IntN(4) {
				a.works, a.thinks = pick(r, 0, r.IntN(40)), pick(r, 0, r.IntN(40))
				a.rests = p.StallBefore == seam.Mark && oneIn(r, 4) // Its next lease would hide a lost event.
				script = append(script, a)
			}
			continue
		}
		if !p.calm() && oneIn(r, 12) {
			a.hold = upTo(r, 2*time.Second) // long enough for audits and periodic looks
		}
		script = append(script, a)
	}
	return script
}

func oneIn(r *rand.Rand, n int) bool                   { return r.IntN(n) == 0 }
func pick[T any](r *rand.Rand, from ...T) T            { return from[r.IntN(len(from))] }
func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }
