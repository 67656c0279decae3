package claim

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

// recent is a listing that was made after a lock file was, and that it can use again.
// It never changes.
type recent struct {
	others keydir.Listing
	bell   keydir.Bell // read before the listing
	at     time.Time   // before the listing, too
}

// lookAgain is step 2, and needs the claim's lock file to count.
//
// It reads the bell, and lists only if that has rung since before the last listing.
// Whoever makes a lock file rings before looking. So if a file is missing from the last
// listing and the bell is unchanged, its owner has yet to look, and will see mine, which
// counts already. An owner that never rings believes no mark, and so has seen mine as a
// holder ever since it was made.
func (c *Claim) lookAgain(k *keydir.Key) (View, error) {
	bell, heard := c.file.ReadBell()
	if heard && c.freeBy(c.file.recent.Load(), bell) {
		return View{}, nil
	}
	now := time.Now()
	view, err := c.look(k)
	if err != nil {
		return view, err
	}
	if err := c.trust(k, view.Mine); err != nil {
		return view, err
	}
	if heard && view.Blockers == nil && c.base == nil {
		c.file.recent.Store(&recent{others: view.others, bell: bell, at: now})
	}
	return view, nil
}

// freeBy reports whether an earlier listing, which may be nil, shows that nobody is in the
// way. It cannot show the opposite, since a removal rings no bell.
func (c *Claim) freeBy(last *recent, bell keydir.Bell) bool {
	if last == nil || last.bell.Rings != bell.Rings {
		return false
	}
	// The rest is for the turns of others. New tickets come behind a claim that has waited
	// in the first rank, but may come before any other. Some waiters never use the bell.
	waited := c.tries > 1 && c.req.Rank == 0
	if !waited && last.bell.Wants != bell.Wants || time.Since(last.at) > seam.Span(Lifetime) {
		return false
	}
	l := c.file.Active(last.others, c.req.Mode.WaitsFor)
	ahead := l.Holders
	if c.ahead != nil && len(l.Waiters) > 0 {
		ahead = slices.Concat(ahead, c.ahead(c, l.Waiters))
	}
	return store.Blockers(c.req.Mode, ahead, keydir.ModeOf) == nil
}

// trust checks a listing on which a grant may rest. Its errors make Visit start again.
func (c *Claim) trust(k *keydir.Key, mine keydir.Entry) error {
	if mine.Lock == "" {
		// Either the file was deleted, or the listing is older than it, and could lack a
		// rival too.
		return fmt.Errorf("%s does not list the lock file just made there: %w", k.Path(), fs.ErrNotExist)
	}
	// Once for each listing is enough. A rival that opens a newer fence file after this
	// makes a new lock file too, which calls for another listing.
	return c.file.FenceInPlace()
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
			k.Last.Quiet = view.Blockers == nil && view.Crowd == len(view.Holders) && view.Mine.Ticket == ""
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
	view.others = l
	if c.base != nil {
		base := l.Take(c.base)
		if base.Lock == "" {
			return View{}, store.ErrLost
		}
		l.Holders = slices.DeleteFunc(l.Holders, yieldsToUpgradable)
	}
	l = c.file.Active(l, keydir.AnyMode)
	view.Finishing = l.Finishing
	view.Holders, view.Crowd = l.Holders, len(l.Holders)+len(l.Waiters)
	if c.ahead != nil {
		view.Ahead = c.ahead(c, l.Waiters)
	}

	var err error
	if c.req.Try {
		// A try reports an owner that cannot be examined, as "busy" would hide the cause.
		view.Blockers, err = k.Blockers(c.req.Mode, view.Holders)
		for _, e := range view.Blockers {
			if !k.Present(e) {
				return view, keydir.ErrVanished
			}
		}
		view.Held = view.Blockers != nil
		if view.Held || err != nil {
			return view, err
		}
	}
	if !c.req.Try {
		k.Hasten()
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
