package lockfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/store"
)

// Order gives a request its place among a key's waiters. Tickets ahead of that
// place then block it as lock files do.
type Order func(req *store.Request, waiters []*Entry) Place

// Claim is one request. It implements [store.Claim], [store.Sharer],
// [store.Verifier] and [store.Inheriter].
type Claim struct {
	store *Store
	req   store.Request
	order Order
	base  *Entry // the holder that an upgrade rests on
	trace *trace
	token fence.Token

	waiting  *waiting // nil until it has to wait
	passed   bool     // its lock file has gone on to another claim
	released bool
}

// View is what one [Claim.Try] saw, if it was not granted.
type View struct {
	Held     bool // lock files alone keep it out
	Vacant   bool // nobody holds the key
	Collided bool // it withdrew a claim, so what it saw may be withdrawn too
	Posted   bool // its ticket is there

	place    Place
	size     int      // how many others hold or wait
	note     string   // the name of its note, if that is there
	ahead    []*Entry // the holders, then the waiters ahead
	blockers []*Entry // live ones, enough to block it
}

// Begin takes on a request, and touches nothing yet. With a nil order, tickets
// mean nothing to it. The claim must be released.
func (s *Store) Begin(ctx context.Context, req store.Request, order Order) (*Claim, error) {
	c := &Claim{store: s, req: req, order: order}
	if err := c.req.Prepare(); err != nil {
		return nil, err
	}
	if s.readOnly {
		return nil, ErrReadOnly
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if req.Base != nil {
		base, ok := req.Base.(interface{ entry() *Entry })
		if !ok || req.Base.Token() == 0 {
			return nil, errors.Join(store.ErrInvalid, errors.New("an upgrade's base must be a grant of this store"))
		}
		c.base, c.order = base.entry(), nil // an upgrade goes before every waiter
	}
	return c, nil
}

// Token implements [store.Claim].
func (c *Claim) Token() fence.Token { return c.token }

// Try claims the key once, and never waits. If the claim has a token afterwards,
// it holds the key.
//
//  0. List the key's directory. If somebody is in the way, stop.
//  1. Create my lock file.
//  2. List again. If somebody is in the way, remove my lock file and stop.
//  3. Draw a token.
//  4. If my lock file is still there, I hold the key.
//
// Of two claims that conflict, the one whose file was created later starts its
// step 2 when both files exist. A listing returns every entry that exists
// throughout, so that claim sees the other and withdraws, unless the other has
// gone. Both may withdraw, but both cannot hold. No clock is involved, and a
// process can stop for any time between any two steps.
//
// So nobody who conflicts gets past step 2 from my step 2 until my file goes, and
// step 4 shows that I drew within that time: tokens are in the order of the
// grants, even if somebody breaks the lock.
//
// Step 0 adds no safety. It keeps claims that must fail from disturbing others,
// and is skipped while a key is uncontended.
func (c *Claim) Try() (view View, err error) {
	err = c.visit(func(dir *keyDir) error {
		view, err = c.try(dir)
		return err
	})
	return view, err
}

func (c *Claim) try(dir *keyDir) (View, error) {
	// An upgrade's file stays while it waits, to hold back new readers.
	stays := c.base != nil && !c.req.Try

	uncontended := dir.calm && c.waiting == nil && !c.req.Try
	if !stays && !uncontended {
		view, err := c.look(dir) // step 0
		if err != nil {
			return view, err
		}
		c.trace.note = view.note // a cleaner may have taken it
		if view.blockers != nil {
			return view, dir.inPlace()
		}
	}
	if err := c.link(dir); err != nil { // step 1
		return View{}, err
	}
	view, err := c.look(dir) // step 2
	switch {
	case err != nil:
		return view, err
	case view.blockers == nil:
		return view, c.draw()
	case stays:
		return view, dir.inPlace()
	}
	view.Held, view.Collided = false, true
	return view, errors.Join(c.unlink(dir), dir.inPlace())
}

// draw is steps 3 and 4.
func (c *Claim) draw() error {
	t := c.trace
	token, err := t.home.counter.Next()
	// Both by path: what was moved or replaced is not what the others use.
	err = errors.Join(err, inPlace(t.home.counter.InPlace()), inPlace(t.linked()))
	if err == nil {
		c.token = token
		c.store.hold(c)
	}
	return err
}

// look lists the key's directory and finds who is in the way.
func (c *Claim) look(dir *keyDir) (View, error) {
	var before []string
	for repeats := 0; ; repeats++ {
		names, err := dir.List()
		if err != nil {
			return View{}, err
		}
		if !slices.Equal(names, before) {
			before, repeats = names, 0
		} else if repeats == maxRounds {
			return View{}, fmt.Errorf("%s keeps listing a lock file that is not there: is it on an overlay whose layers were changed directly?", dir.Path())
		}
		if len(names) == 1 && names[0] == c.trace.lock && c.base == nil {
			dir.calm = true
			return View{Vacant: true}, nil // the usual case needs no parsing
		}
		l := parseListing(names)
		me := c.entry()
		mine := l.take(me)
		if c.base != nil {
			if l.take(c.base).lock == "" {
				return View{}, store.ErrLost
			}
			l.holders = slices.DeleteFunc(l.holders, (*Entry).yieldsToUpgradable)
		}
		view := View{ahead: l.holders, Posted: mine.ticket != "", Vacant: len(l.holders) == 0, note: mine.note}
		view.size = len(l.holders) + len(l.waiters)
		if c.order != nil {
			w := cmp.Or(c.waiting, &waiting{})
			for _, e := range w.ignored {
				l.waiters = slices.DeleteFunc(l.waiters, e.Same)
			}
			if !w.placed {
				me.Place = c.order(&c.req, l.waiters)
			}
			view.place = me.Place
			n, _ := slices.BinarySearchFunc(l.waiters, me, byPlace)
			view.ahead = append(view.ahead, l.waiters[:n]...)
		}
		// A try wants to know if a holder is in the way. A waiter wants to know
		// who is nearest.
		if c.req.Try {
			view.blockers, err = c.blockers(dir, c.req.Mode, l.holders)
			view.Held = view.blockers != nil
		}
		if err == nil && !view.Held {
			view.blockers, err = c.blockers(dir, c.req.Mode, view.ahead)
		}
		if !errors.Is(err, errVanished) {
			dir.calm = view.blockers == nil && len(l.waiters) == 0 && !view.Posted
			return view, err
		}
	}
}

var errVanished = errors.New("a lock file has gone since the listing")

// blockers applies the conflict rule to the living. It removes the dead that it
// meets, and passes over them even if it cannot.
func (c *Claim) blockers(dir *keyDir, mode store.Mode, ahead []*Entry) ([]*Entry, error) {
	for {
		found := store.Blockers(mode, ahead, modeOf)
		some := false
		for _, e := range found {
			switch verdict, err := c.trace.home.examine(dir.Dir, e); {
			case err != nil && c.req.Try:
				return nil, err // "busy" would hide the cause; a waiter looks again
			case verdict == vanished:
				return nil, errVanished
			case verdict == dead:
				_ = remove(dir.Dir, e)
				some = true
			}
		}
		if !some {
			return found, nil
		}
		ahead = slices.DeleteFunc(slices.Clone(ahead), func(e *Entry) bool { return e.dead })
	}
}
