// Package claim decides who holds a key: a holder is a lock file in the key's
// directory. [Claim.Try] is the whole protocol, with the argument for why it is right.
//
// A claim never waits, and knows no queue. The stores lockfile and ticketqueue add
// the waiting. They can give a claim more reasons to fail, and never a reason to succeed.
package claim

import (
	"context"
	"errors"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/store"
)

// Ahead returns those of a key's waiters that go before c. It leaves waiters alone.
type Ahead func(c *Claim, waiters []*keydir.Entry) []*keydir.Entry

// Claim is one request. It has all the methods of a [store.Claim] but Wait, and those
// of [store.Verifier], [store.Inheriter], [store.Labeller] and [store.Recorder]. Calls on
// one claim must not overlap.
type Claim struct {
	store *Store
	req   store.Request
	ahead Ahead         // nil if no waiter counts
	base  *keydir.Entry // the holder that an upgrade rests on
	file  *lockFile
	token fence.Token

	records []*keydir.Entry // those that Abandoned found

	tries, pauses int
	expectsFree   bool // see ExpectFree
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
	// Finishing says that somebody has left, and the directory does not show that yet.
	Finishing bool

	others keydir.Listing // all that was listed, idle files included, less the claim's own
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
	c.file = s.takeIdle(&c.req)
	if c.file == nil {
		c.file = s.newFile(&c.req)
	}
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

// Shown returns the arrival by which a status knows c. That is an earlier request's if
// c rests on its lock file.
func (c *Claim) Shown() store.Arrival { return c.file.Arrival }

// Token implements [store.Claim].
func (c *Claim) Token() fence.Token { return c.token }

// Try claims the key once, and never waits. If the claim has a token afterwards,
// it holds the key.
//
//  0. List the key's directory. If somebody is in the way, stop.
//  1. Make my lock file count: create it and ring the key's bell or, if it is there
//     already and marked idle, clear its mark.
//  2. Look. If a lock file that is not idle is in the way, remove mine and stop.
//  3. Draw a token.
//  4. If my lock file is still there, I hold the key.
//
// Of two claims that conflict, take the one whose step 1 ended later. Both files count
// throughout its step 2. A listing returns every entry that exists throughout, and marks
// are read afresh, so that claim sees the other and withdraws, unless the other has gone.
// Both may withdraw, but both cannot hold. No clock is involved, and a process can stop
// for any time between any two steps. [Claim.lookAgain] shows when an earlier listing
// is as good as a new one.
//
// So nobody who conflicts gets past step 2 from my step 2 until my release, and
// step 4 shows that I drew within that time: tokens are in the order of the
// grants, even if somebody breaks the lock.
//
// Step 0 adds no safety. It keeps claims that must fail from disturbing others.
func (c *Claim) Try() (view View, err error) {
	c.tries++
	if c.first() && c.file.Idle() {
		if err := c.resume(); err != nil || c.token != 0 {
			return View{}, err
		}
	}
	err = c.file.Visit(func(k *keydir.Key) error {
		view, err = c.try(k)
		if c.token != 0 {
			c.noteUse(k)
		}
		return err
	})
	c.expectsFree = false
	return view, err
}

// ExpectFree lets the next Try leave out step 0.
func (c *Claim) ExpectFree() { c.expectsFree = true }

// first reports whether the claim is making its first Try, and has not joined a queue.
func (c *Claim) first() bool { return c.tries == 1 && c.file.Ticket == "" }

func (c *Claim) try(k *keydir.Key) (View, error) {
	// Step 0 is a quarter of a lease's cost, and of no use on a key that nobody else
	// wants. A try always makes it, since only step 0 can tell it that it is busy.
	likelyFree := !c.req.Try && (c.expectsFree || k.Last.Quiet && c.first())
	if !likelyFree && !c.stays() && !c.file.Idle() {
		view, err := c.look(k) // Step 0.
		if err != nil {
			return view, err
		}
		c.file.Noticed(view.Mine)
		if view.Blockers != nil {
			// Nobody would ever release in a directory that has been moved away.
			return view, c.file.InPlace(k)
		}
	}
	return c.contend(k)
}

// stays is true of an upgrade that may wait. Its lock file stays meanwhile, to hold back
// new readers.
func (c *Claim) stays() bool { return c.base != nil && !c.req.Try }

// contend is steps 1 to 4.
func (c *Claim) contend(k *keydir.Key) (View, error) {
	var err error
	if c.file.Idle() { // Step 1.
		err = c.file.Activate()
	} else {
		err = c.file.link(k)
	}
	if err != nil {
		return View{}, err
	}

	view, err := c.lookAgain(k) // Step 2.
	switch {
	case err != nil:
		return view, err
	case view.Blockers != nil && c.stays():
		return view, c.file.InPlace(k)
	case view.Blockers != nil:
		view.Held, view.Collided = false, true
		return view, errors.Join(c.file.Unlink(k), c.file.InPlace(k))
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
	if granted, late := c.store.hold(c); late {
		c.file.ShowGranted(granted)
	}
	return nil
}
