package claim

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

// Making and removing a lock file is most of what a lease costs, and an idle lock file
// takes that off the path of a grant. It serves in two ways. On a hot key, a release
// leaves its file idle for the next request. And the first waiter makes its file, idle,
// while the holder still works.

// Lifetime is how long one lock file, or one listing, serves for. It bounds how long a
// process that knows nothing of marks is kept waiting by an idle file.
const Lifetime = 10 * time.Millisecond

// noteUse follows a grant that made a lock file. If this store used the key in the same
// way moments ago, the key is hot, and the file may serve again.
func (c *Claim) noteUse(k *keydir.Key) {
	// A waiter's grant is not delayed for this, and its key is contended anyway.
	if !c.first() || c.base != nil {
		return
	}
	last, now := k.Last, time.Now()
	k.Last.At, k.Last.Mode, k.Last.Label = now, c.req.Mode, c.req.Label
	hot := now.Sub(last.At) < seam.Span(Lifetime) && last.Mode == c.req.Mode && last.Label == c.req.Label
	if !hot || !last.Quiet || c.req.Grace > 0 || !c.file.MarksInPlace() {
		return
	}
	s, f := c.store, c.file
	s.mu.Lock()
	defer s.mu.Unlock()
	f.reusable = true
	seam.AfterSpan(Lifetime, func() { s.expire(f) })
}

// leaveIdle is the release of a reusable lock file by its last holder.
func (s *Store) leaveIdle(f *lockFile) error {
	// The release has to report a loss. In doubt, removing the file finds out.
	if f.Verify() != nil || f.Retired() {
		return f.Remove()
	}
	// The mark comes first and the wants second, and a sleeper does the reverse. So
	// either it sees the mark, or we see its want and give it the event that it needs.
	if marked := f.MarkIdle(); !marked || f.Wanted() {
		return f.Remove()
	}
	if kept := s.keepIdle(f); !kept {
		return f.Remove()
	}
	return nil
}

func (s *Store) keepIdle(f *lockFile) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !f.reusable || s.idle == nil || s.idle[f.key] != nil {
		return false
	}
	s.idle[f.key] = f
	return true
}

// takeIdle returns an idle lock file that can serve req, or nil.
func (s *Store) takeIdle(req *store.Request) *lockFile {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.idle[req.Key]
	if f == nil || f.Mode != req.Mode || f.label != req.Label || req.Grace > 0 {
		return nil
	}
	delete(s.idle, req.Key)
	return f
}

// resume claims with an earlier request's idle lock file. If that is not granted, the
// file goes, and the claim gets files of its own name.
func (c *Claim) resume() error {
	if !c.file.Retired() {
		// An error is dropped here. The claim that follows meets it again and reports it.
		_ = c.file.Peek(func(k *keydir.Key) error {
			_, err := c.contend(k)
			return err
		})
	}
	if c.token != 0 {
		return nil
	}
	err := c.file.Remove()
	c.file = c.store.newFile(&c.req)
	return errs.Unless(store.ErrLost, err)
}

// expire ends f's time. If it is in use, its release removes it.
func (s *Store) expire(f *lockFile) {
	s.mu.Lock()
	f.reusable = false
	idle := s.idle[f.key] == f
	if idle {
		delete(s.idle, f.key)
		s.expiring.Add(1)
	}
	s.mu.Unlock()
	if idle {
		defer s.expiring.Done()
		_ = f.Remove() // Nobody is there to tell, and it keeps trying.
	}
}

// Close refuses new requests, and those that wait fail at their next look. Grants
// last until they are released.
func (s *Store) Close() error {
	s.mu.Lock()
	idle := slices.Collect(maps.Values(s.idle))
	s.idle = nil
	s.mu.Unlock()
	var err error
	for _, f := range idle {
		err = errors.Join(err, errs.Unless(store.ErrLost, f.Remove()))
	}
	s.expiring.Wait()
	return errors.Join(err, s.root.Close())
}

// Prepare makes a waiter's lock file, idle, and lists the directory, so that its next
// Try may need neither. It reports false if it cannot. A prepared claim must soon Try,
// Withdraw or be released.
func (c *Claim) Prepare() (prepared bool, err error) {
	err = c.file.Visit(func(k *keydir.Key) error {
		prepared = c.file.MarkIdle()
		if !prepared {
			return nil
		}
		if err := c.file.link(k); err != nil {
			return err
		}
		bell, heard := c.file.ReadBell()
		if !heard {
			prepared = false
			return c.file.Unlink(k)
		}
		now := time.Now()
		others, err := k.List()
		if err != nil {
			return err
		}
		if err := c.trust(k, others.Take(&c.file.Entry)); err != nil {
			return err
		}
		c.file.recent.Store(&recent{others: others, bell: bell, at: now})
		return nil
	})
	return prepared && err == nil, err
}

// Withdraw undoes Prepare.
func (c *Claim) Withdraw() error { return c.file.Visit(c.file.Unlink) }
