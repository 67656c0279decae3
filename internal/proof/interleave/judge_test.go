//go:build unix

package interleave

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

// request is what the judge knows of one request, and then of its lease.
type request struct {
	action
	by   *thread
	base *request // what an upgrade rests on

	askedAt   int // a step
	askedTime time.Time
	hadRival  bool // a living rival claimed or waited for its key while it asked
	token     lockdir.Token
	locks     map[string]*file // what it rests on, by key
	released  bool
	wasLost   bool // already when its release began
}

func (r *request) String() string {
	return fmt.Sprintf("%s's %s %v (%s)", r.by.name, r.verb, r.keys, r.mode)
}

// intact reports whether r's hold on key has not been broken.
func (r *request) intact(key string) bool {
	return r.locks[key] != nil && !r.locks[key].gone && (r.base == nil || r.base.intact(key))
}

func (r *request) asking() bool { return r.token == 0 }

func (r *request) holds(key string) bool { return !r.released && !r.by.dead && r.intact(key) }

// conflict is the table of modes, written apart from the library's rule.
func conflict(a, b store.Mode) bool {
	if a.Slots() > 1 && b.Slots() > 1 {
		return false // they are counted instead
	}
	reads := func(m store.Mode) bool { return m == store.Shared || m == store.Upgradable }
	return !reads(a) || !reads(b) || a == store.Upgradable && b == store.Upgradable
}

// inquiry is a status or a break.
type inquiry struct {
	action
	since     int  // a step
	hadHolder bool // a lock file of its key has counted since
}

// draw is what the judge knows of one token.
type draw struct {
	token   lockdir.Token
	file    *file // nil if that had been deleted
	counted bool
}

func (w *world) asked(r *request) {
	r.askedAt, r.askedTime = w.steps, time.Now()
	r.by.requests = append(r.by.requests, r)
	w.noteRivals()
}

func (w *world) noteRivals() {
	for _, c := range w.contenders {
		for _, r := range c.requests {
			r.hadRival = r.hadRival || w.hasRival(r)
		}
	}
	for t := range w.threads {
		if q := t.inquiry; q != nil {
			holder := func(f *file) bool { return f.key == q.keys[0] && !w.isIdle(f) }
			q.hadHolder = q.hadHolder || w.find("lock", holder) != nil
		}
	}
}

// hasRival counts a finished lock file, since another may take the word that says so. Its
// release has not returned yet.
func (w *world) hasRival(r *request) bool {
	c := r.by.contender
	sibling := func(other *request) bool { return other.by != r.by && slices.Contains(r.keys, other.keys[0]) }
	rival := func(f *file) bool { return f.by != c && !f.by.dead && slices.Contains(r.keys, f.key) }
	holder := func(f *file) bool { return rival(f) && !w.isIdle(f) }
	return slices.ContainsFunc(c.requests, sibling) || w.find("lock", holder) != nil || w.find("ticket", rival) != nil
}

func (w *world) inquiring(t *thread, a action) {
	t.inquiry = &inquiry{action: a, since: w.steps}
	if a.verb == breakKey && t.ignorant {
		w.counts["ignorant break"]++
	}
	w.noteRivals()
}

func (w *world) inquired(t *thread, held bool) {
	if held && !t.inquiry.hadHolder && w.knowsMarks(t.contender) {
		w.fail("status: %s's %s finds a holder, though no lock file counted", t.name, t.inquiry.verb)
	}
	t.inquiry = nil
}

func (w *world) answer(r *request) {
	r.by.cancel = nil
	w.answered++
}

func (r *request) end() {
	r.by.requests = slices.DeleteFunc(r.by.requests, func(other *request) bool { return other == r })
}

func (w *world) refused(r *request, err error) {
	w.answer(r)
	r.end()
	switch {
	case errors.Is(err, lockdir.ErrBusy) && (r.verb == try || r.verb == bounded):
		w.counts["busy"]++
		if !r.hadRival && w.knowsMarks(r.by.contender) {
			w.fail("skip: %s is busy, though no living rival came near: %v", r, err)
		}
	case errors.Is(err, context.Canceled) && r.verb == cancelled:
		w.counts["cancelled"]++
	case errors.Is(err, lockdir.ErrLost) && r.base != nil && !r.base.intact(r.keys[0]):
	default:
		w.fail("%s fails: %v", r, err)
	}
}

func (w *world) drew(lockPath string, token lockdir.Token) {
	f := w.files[lockPath]
	w.draws = append(w.draws, draw{token, f, w.claims(f)})
	if w.last != nil && w.last.lastOp == seam.Peek {
		w.counts["reused listing"]++ // A new one is followed by a look at the fence file.
	}
}

// restsOn returns the lock file on which r holds key, or nil if it drew without one that counted.
func (w *world) restsOn(r *request, key string) *file {
	i := slices.IndexFunc(w.draws, func(d draw) bool { return d.token == r.token })
	// The token is that of the last key. Only a contender with one goroutine asks for more.
	if key != slices.Max(r.keys) {
		for i >= 0 && (w.draws[i].file == nil || w.draws[i].file.by != r.by.contender || w.draws[i].file.key != key) {
			i--
		}
	}
	if i < 0 || !w.draws[i].counted {
		return nil
	}
	return w.draws[i].file
}

func (w *world) granted(r *request, token lockdir.Token) {
	w.answer(r)
	if w.counts["grant"]++; r.base != nil {
		w.counts["upgrade"]++
	}
	if w.still {
		w.fail("wake-up: %s slept on when it could have been granted", r)
	}
	r.token, r.locks = token, map[string]*file{}
	for _, key := range r.keys {
		r.locks[key] = w.restsOn(r, key)
		if r.locks[key] == nil {
			w.fail("tokens: %s drew its token while it had no lock file that counted on %s", r, key)
			return
		}
		if r.intact(key) && !w.claims(r.locks[key]) {
			w.fail("exclusion: %s rests on a lock file that is idle or finished", r)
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
	for _, f := range w.find("ticket", func(f *file) bool {
		return f.key == key && f.by != r.by.contender && !f.by.dead && !w.finished[f.lockPath]
	}) {
		mode, _ := store.ParseMode(f.mode)
		outranks := w.plan.WritersFirst && mode != store.Exclusive && (r.mode == store.Exclusive || mode == store.Upgradable)
		if w.knownTo(r, f) && conflict(r.mode, mode) && !outranks {
			w.fail("order: %s goes before %s, who was waiting (%s)", r, f.by.name, mode)
		}
	}
}

// knownTo reports whether a ticket was posted before r asked. Where the wants do not tell
// of it, a listing that lacks it may serve for a while longer.
func (w *world) knownTo(r *request, ticket *file) bool {
	announced := ticket.wantedAt != 0 && ticket.wantedAt < r.askedAt && w.knowsMarks(ticket.by)
	return announced || r.askedTime.Sub(ticket.madeAt) > claim.Lifetime
}

// removed judges t's removal of f.
func (w *world) removed(t *thread, f *file) {
	switch {
	case f.kind != "lock" && f.kind != "ticket":
	case f.by == t.contender && t.inquiry == nil:
	case f.by.dead && f.kind == "lock":
		w.counts["takeover"]++
	case f.by.dead:
	case t.inquiry != nil && t.inquiry.verb == breakKey:
		w.counts["break"]++
		if w.isIdle(f) && w.markedAt[f.lockPath] < t.inquiry.since && w.knowsMarks(t.contender) {
			w.fail("eviction: %s breaks a request of %s that was idle throughout", t.name, f.by.name)
		}
	case f.kind == "lock":
		w.fail("eviction: %s removes the lock file of %s, who is alive", t.name, f.by.name)
	case f.kind == "ticket":
		w.counts["passed"]++
		if w.counts["freeze"]+w.counts["deletion"] == 0 {
			w.fail("order: %s removes the ticket of %s, who never stood still", t.name, f.by.name)
		}
	}
}

func (w *world) releasing(r *request) {
	r.released, w.still = true, false
	r.wasLost = slices.ContainsFunc(r.keys, func(key string) bool { return r.locks[key].gone })
}

func (w *world) released(r *request, err error) {
	r.end()
	switch lost := errors.Is(err, lockdir.ErrLost); {
	case r.wasLost && !lost:
		w.fail("the release of %s does not say that it was broken: %v", r, err)
	case err != nil && (!lost || w.counts["break"]+w.counts["deletion"] == 0):
		w.fail("the release of %s fails: %v", r, err)
	}
}

func (w *world) ended() {
	if w.plan.Race && len(w.history) != 1 {
		w.fail("skip: %d of %d tries on a free key win", len(w.history), len(w.contenders))
	}
	for path, f := range w.files {
		if f.kind != "" && f.kind != "abandoned" && !f.by.dead {
			w.fail("%s leaves %s behind", f.by.name, path)
		}
	}
	for path := range w.markedAt {
		if c := w.ownerOf(path); !c.dead && w.knowsMarks(c) {
			w.fail("%s leaves the mark of %s behind", c.name, path)
		}
	}
	testproc.PruneToNothing(w.t, w.dir)
}
