// Package claim decides who holds a key: a holder is a lock file in the key's
// directory. [Claim.Try] is the whole protocol, with the argument for why it is right.
//
// A claim never waits, and knows no queue. The stores lockfile and ticketqueue add
// the waiting. They can give a claim more reasons to fail, and never a reason to succeed.
package claim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/store"
)

// Ahead returns those of a key's waiters that go before c. It may reuse waiters.
type Ahead func(c *Claim, waiters []*keydir.Entry) []*keydir.Entry

// Claim is one request. It has all the methods of a [store.Claim] but Wait, and those
// of [store.Verifier] and [store.Inheriter]. Calls on one claim must not overlap.
type Claim struct {
	store *Store
	req   store.Request
	ahead Ahead         // nil if no waiter counts
	base  *keydir.Entry // the holder that an upgrade rests on
	file  *lockFile
	token fence.Token

	tries, pauses int
	passed        bool // its lock file has gone on to another claim
	released      bool
}

// View is what a [Claim.Try] saw, if it was not granted.
type View struct {
	Holders  []*keydir.Entry // the others that have a lock file
	Ahead    []*keydir.Entry // the waiters that go first
	Blockers []*keydir.Entry // enough of those, and alive, to keep the claim out
	Mine     keydir.Entry    // the claim's own files
	Crowd    int             // how many others hold or wait

	// Held says, of a try, that lock files alone keep it out.
	Held bool
	// Collided says that the claim withdrew a lock file. Those that it saw may be
	// withdrawn too, so they prove nothing.
	Collided bool
}

// New takes on a request, and touches nothing yet. The claim must be released.
func New(ctx context.Context, s *Store, req store.Request, ahead Ahead) (*Claim, error) {
	if err := req.Prepare(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &Claim{store: s, req: req, ahead: ahead}
	if req.Mode == store.Upgrade {
		if err := c.restOn(req.Base); err != nil {
			return nil, err
		}
	}
	c.file = &lockFile{Files: keydir.NewFiles(s.root, &req)}
	return c, nil
}

// claim finds the Claim inside a store's own type.
func (c *Claim) claim() *Claim { return c }

// restOn makes c an upgrade of base.
func (c *Claim) restOn(base store.Claim) error {
	outer, ok := base.(interface{ claim() *Claim })
	if !ok || outer.claim().store.Dir() != c.store.Dir() || base.Token() == 0 {
		return c.req.CheckBase(nil)
	}
	under := outer.claim()
	if under.released {
		return store.ErrLost
	}
	c.base = &keydir.Entry{Arrival: under.file.Arrival, Owner: under.file.Owner}
	c.ahead = nil // An upgrade goes before every waiter.
	return c.req.CheckBase(&under.req)
}

// Request returns what c asks for.
func (c *Claim) Request() *store.Request { return &c.req }

// Files returns c's files, to which a queue may add its own.
func (c *Claim) Files() *keydir.Files { return c.file.Files }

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
// Step 0 adds no safety. It keeps claims that must fail from disturbing others.
func (c *Claim) Try() (view View, err error) {
	c.tries++
	err = c.file.Visit(func(k *keydir.Key) error {
		view, err = c.try(k)
		return err
	})
	return view, err
}

func (c *Claim) try(k *keydir.Key) (View, error) {
	// An upgrade's lock file stays while it waits, to hold back new readers.
	stays := c.base != nil && !c.req.Try
	// Step 0 is a quarter of a lease's cost, and of no use on a key that nobody else
	// wants. A try always makes it, since only step 0 can tell it that it is busy.
	likelyFree := k.Quiet && c.tries == 1 && !c.req.Try

	if !stays && !likelyFree {
		view, err := c.look(k) // Step 0.
		if err != nil {
			return view, err
		}
		c.file.Noticed(view.Mine)
		if view.Blockers != nil {
			// Nobody would ever release in a directory that has been moved away.
			return view, k.InPlace()
		}
	}

	if err := c.file.Link(k); err != nil { // Step 1.
		return View{}, err
	}

	view, err := c.look(k) // Step 2.
	switch {
	case err != nil:
		return view, err
	case view.Mine.Lock == "":
		// Either the file was deleted, or the listing is older than step 1 and could
		// lack a rival too. This error makes Visit start again.
		return view, fmt.Errorf("%s does not list the lock file just made there: %w", k.Path(), fs.ErrNotExist)
	case view.Blockers != nil && stays:
		return view, k.InPlace()
	case view.Blockers != nil:
		view.Held, view.Collided = false, true
		return view, errors.Join(c.file.Unlink(k), k.InPlace())
	}

	return view, c.grant() // Steps 3 and 4.
}

// grant is steps 3 and 4.
func (c *Claim) grant() error {
	token, err := c.file.Draw()
	if err != nil {
		return err
	}
	err = c.file.Verify()
	if errors.Is(err, store.ErrLost) {
		return keydir.ErrMoved // Nobody has the token yet, so the claim can start again.
	}
	if err != nil {
		return err
	}
	c.token = token
	c.store.hold(c)
	return nil
}

// look lists the key's directory, and finds who is in the way.
func (c *Claim) look(k *keydir.Key) (View, error) {
	var before []*keydir.Entry
	for repeats := 0; repeats < keydir.MaxRounds; repeats++ {
		listing, err := k.List()
		if err != nil {
			return View{}, err
		}
		view, err := c.judge(k, listing)
		if !errors.Is(err, keydir.ErrVanished) {
			k.Quiet = view.Blockers == nil && view.Crowd == len(view.Holders) && view.Mine.Ticket == ""
			return view, err
		}
		// On a busy key one lock file after another can vanish. Only the same ones
		// doing so again and again is a fault.
		if !slices.EqualFunc(view.Holders, before, (*keydir.Entry).Same) {
			before, repeats = view.Holders, 0
		}
	}
	return View{}, fmt.Errorf("%s keeps listing a lock file that is not there: is it on an overlay whose layers were changed directly?", k.Path())
}

// judge applies the conflict rule to a listing.
func (c *Claim) judge(k *keydir.Key, l keydir.Listing) (View, error) {
	view := View{Mine: l.Take(&c.file.Entry)}
	if c.base != nil {
		base := l.Take(c.base)
		if base.Lock == "" {
			return View{}, store.ErrLost
		}
		l.Holders = slices.DeleteFunc(l.Holders, yieldsToUpgradable)
	}
	view.Holders, view.Crowd = l.Holders, len(l.Holders)+len(l.Waiters)
	if c.ahead != nil {
		view.Ahead = c.ahead(c, l.Waiters)
	}

	var err error
	if c.req.Try {
		// A try reports an owner that cannot be examined, as "busy" would hide the cause.
		view.Blockers, err = k.Blockers(c.req.Mode, view.Holders)
		view.Held = view.Blockers != nil
		if view.Held || err != nil {
			return view, err
		}
	}
	view.Blockers, err = k.Blockers(c.req.Mode, slices.Concat(view.Holders, view.Ahead))
	if !c.req.Try && !errors.Is(err, keydir.ErrVanished) {
		return view, nil // A waiter takes that owner for alive, and looks again later.
	}
	return view, err
}

// yieldsToUpgradable reports whether e's lock file, beside that of an upgradable
// holder, can only be a claim that will see that holder and withdraw.
func yieldsToUpgradable(e *keydir.Entry) bool {
	return !e.UnknownMode && e.Mode != store.Shared && e.Mode != store.Upgrade
}
