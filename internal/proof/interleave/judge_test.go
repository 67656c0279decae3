//go:build unix

package interleave

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

// request is what the judge knows of one request, and then of its lease.
type request struct {
	action
	by   *contender
	base *request // what an upgrade rests on

	askedAt  int  // a step
	hadRival bool // a living rival had a file on its key while it asked
	token    lockdir.Token
	locks    map[string][]*file // what it rests on, by key
	released bool
	wasLost  bool // already when its release began
}

func (r *request) String() string {
	return fmt.Sprintf("%s's %s %v (%s)", r.by.name, r.verb, r.keys, r.mode)
}

// intact reports whether r's hold on key has not been broken.
func (r *request) intact(key string) bool {
	return len(r.locks[key]) > 0 && !slices.ContainsFunc(r.locks[key], func(f *file) bool { return f.gone }) &&
		(r.base == nil || r.base.intact(key))
}

func (r *request) holds(key string) bool { return !r.released && !r.by.dead && r.intact(key) }

// conflict is the table of modes, written apart from the library's rule.
func conflict(a, b store.Mode) bool {
	if a.Slots() > 1 && b.Slots() > 1 {
		return false // they are counted instead
	}
	reads := func(m store.Mode) bool { return m == store.Shared || m == store.Upgradable }
	return !reads(a) || !reads(b) || a == store.Upgradable && b == store.Upgradable
}

func (w *world) asked(r *request) {
	r.askedAt = w.steps
	r.by.asking = append(r.by.asking, r)
	w.noteRivals()
}

func (w *world) noteRivals() {
	for _, c := range w.contenders {
		for _, r := range c.asking {
			rival := func(f *file) bool { return f.by != c && !f.by.dead && slices.Contains(r.keys, f.key) }
			r.hadRival = r.hadRival || w.find("lock", rival) != nil || w.find("ticket", rival) != nil
		}
	}
}

func (w *world) answer(r *request) {
	r.by.asking = slices.DeleteFunc(r.by.asking, func(other *request) bool { return other == r })
	r.by.cancel = nil
	w.answered++
}

func (w *world) refused(r *request, err error) {
	w.answer(r)
	switch {
	case errors.Is(err, lockdir.ErrBusy) && (r.verb == try || r.verb == bounded):
		if w.counts["busy"]++; !r.hadRival {
			w.fail("skip: %s is busy, though no living rival came near: %v", r, err)
		}
	case errors.Is(err, context.Canceled) && r.verb == cancelled:
		w.counts["cancelled"]++
	case errors.Is(err, lockdir.ErrLost) && r.base != nil && !r.base.intact(r.keys[0]):
	default:
		w.fail("%s fails: %v", r, err)
	}
}

func (w *world) granted(r *request, token lockdir.Token) {
	w.answer(r)
	if w.counts["grant"]++; r.base != nil {
		w.counts["upgrade"]++
	}
	if w.still {
		w.fail("wake-up: %s slept on when it could have been granted", r)
	}
	r.token, r.locks = token, map[string][]*file{}
	for _, key := range r.keys {
		r.locks[key] = w.find("lock", func(f *file) bool { return f.by == r.by && f.key == key && f.mode == r.mode.String() })
		if !slices.ContainsFunc(r.by.heldAtDraw, func(f *file) bool { return f.key == key }) {
			w.fail("tokens: %s drew its token while it had no lock file on %s", r, key)
		}
		w.checkExclusion(r, key)
		w.checkToken(r, key)
		w.checkOrder(r, key)
	}
	w.history = append(w.history, r)
}

func (w *world) checkExclusion(r *request, key string) {
	holders, slots := 1, r.mode.Slots()
	for _, other := range w.history {
		if other == r.base || !other.holds(key) || !r.intact(key) {
			continue
		}
		holders, slots = holders+1, min(slots, other.mode.Slots())
		if conflict(r.mode, other.mode) || slots > 0 && holders > slots {
			w.fail("exclusion: %s is granted during %s", r, other)
		}
	}
}

func (w *world) checkToken(r *request, key string) {
	for _, other := range w.history {
		switch {
		case !slices.Contains(other.keys, key) || !conflict(r.mode, other.mode):
		case r.intact(key) && r.token <= other.token:
			w.fail("tokens: %s has %d, after %s had %d", r, r.token, other, other.token)
		case !r.intact(key) && other != r.base && other.holds(key) && r.token >= other.token:
			w.fail("tokens: the broken %s has %d, which would fence out its successor, %s, with %d", r, r.token, other, other.token)
		}
	}
}

// checkOrder looks for a ticket that was there before r asked, and still is.
func (w *world) checkOrder(r *request, key string) {
	if !r.by.ordered || r.base != nil {
		return
	}
	for _, f := range w.find("ticket", func(f *file) bool { return f.key == key && f.by != r.by && !f.by.dead }) {
		mode, _ := store.ParseMode(f.mode)
		outranks := w.plan.WritersFirst && mode != store.Exclusive && (r.mode == store.Exclusive || mode == store.Upgradable)
		if f.since < r.askedAt && conflict(r.mode, mode) && !outranks {
			w.fail("order: %s goes before %s, who was waiting (%s)", r, f.by.name, mode)
		}
	}
}

// removed judges c's removal of f.
func (w *world) removed(c *contender, f *file) {
	switch {
	case f.by == c:
	case f.by.dead && f.kind == "lock":
		w.counts["takeover"]++
	case f.by.dead:
	case c.breaking:
		w.counts["break"]++
	case f.kind == "lock":
		w.fail("eviction: %s removes the lock file of %s, who is alive", c.name, f.by.name)
	case f.kind == "ticket":
		if w.counts["passed"]++; w.counts["freeze"] == 0 {
			w.fail("order: %s removes the ticket of %s, who never stood still", c.name, f.by.name)
		}
	}
}

func (w *world) releasing(r *request) {
	r.released, w.still = true, false
	r.wasLost = slices.ContainsFunc(r.keys, func(key string) bool {
		return !slices.ContainsFunc(r.locks[key], func(f *file) bool { return !f.gone })
	})
}

func (w *world) released(r *request, err error) {
	switch lost := errors.Is(err, lockdir.ErrLost); {
	case r.wasLost && !lost:
		w.fail("the release of %s does not say that it was broken: %v", r, err)
	case err != nil && (!lost || w.counts["break"] == 0):
		w.fail("the release of %s fails: %v", r, err)
	}
}

func (w *world) ended() {
	if w.plan.Race && len(w.history) != 1 {
		w.fail("skip: %d of %d tries on a free key win", len(w.history), len(w.contenders))
	}
	for path, f := range w.files {
		if f.kind != "" && !f.by.dead {
			w.fail("%s leaves %s behind", f.by.name, path)
		}
	}
	testproc.PruneToNothing(w.t, w.dir)
}
