package lockfile

import (
	"errors"
	"io/fs"
	"time"
)

// stall is a waiter that was found due. Requests that come and go change the
// directory's time, so those of one store also remember it for each other.
type stall struct {
	waiter      *Entry
	since, seen time.Time
}

// Due returns the first waiter ahead in view if nothing blocks it, so that it
// should take the key any moment, and since when at the latest that has been so.
// Otherwise it returns nil.
func (c *Claim) Due(view View) (first *Entry, since time.Time, err error) {
	err = c.visit(func(dir *keyDir) error {
		holders := firstWaiter(view.ahead)
		if holders < 0 {
			return nil
		}
		for _, e := range view.ahead[holders:] {
			if verdict, _ := c.trace.home.examine(dir.Dir, e); verdict == dead {
				_ = remove(dir.Dir, e)
				continue
			}
			blockers, err := c.blockers(dir, e.mode, view.ahead[:holders])
			if blockers != nil || err != nil && !errors.Is(err, errVanished) {
				dir.stall = nil
				return err
			}
			info, err := dir.Stat(".")
			if err != nil {
				return err
			}
			now := time.Now()
			// After a gap, somebody else may have held the key meanwhile.
			if s := dir.stall; s == nil || !s.waiter.Same(e) || now.Sub(s.seen) > 2*lookEvery {
				// The turn came with a change to the directory, or before it.
				dir.stall = &stall{waiter: e, since: now.Add(-max(now.Sub(info.Modified), 0))}
			}
			dir.stall.seen = now
			first, since = e, dir.stall.since
			return nil
		}
		return nil
	})
	return first, since, err
}

// Pass removes another waiter's ticket. That costs it its turn and nothing else:
// it posts the ticket again when it next looks. If the ticket is not ours to
// remove, as in a sticky directory, this claim ignores it from now on.
func (c *Claim) Pass(e *Entry) error {
	return c.visit(func(dir *keyDir) error {
		dir.stall = nil
		if unless(fs.ErrNotExist, dir.Remove(e.ticket)) != nil {
			c.beginWait().ignored = append(c.beginWait().ignored, e)
		}
		return nil
	})
}
