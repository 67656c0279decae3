package claim

import (
	"time"

	"github.com/lockdir/lockdir/store"
)

// SetLabel implements [store.Labeller]. Readers that share the lock file share the label.
func (c *Claim) SetLabel(text string) error { return c.store.renote(c, &text) }

func (s *Store) labelled(f *lockFile, label string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return f.label == label
}

// noteGrant notes the time of c's grant, unless the arrival in the lock file's name is near
// enough, and reports whether it did. It needs the store's mutex.
func (f *lockFile) noteGrant(c *Claim) (show bool) {
	// A reader that joins others does not change for how long the file has been held.
	if f.holders > 1 && c.req.Mode == store.Shared {
		return false
	}
	// A claim that is granted at once needs no look at the clock.
	at := c.req.Arrival.Time()
	if c.req.Late || c.tries > 1 || f.Ticket != "" {
		at = time.Now()
	}
	if at.Sub(f.Arrival.Time()) <= Lifetime {
		return false
	}
	f.granted, f.noteIsOld = at, true
	return true
}

// renote rewrites the note of the holder c's lock file, with a new label unless that is nil.
func (s *Store) renote(c *Claim, label *string) error {
	f := c.file
	s.mu.Lock()
	defer s.mu.Unlock()
	for f.renoting {
		s.renoted.Wait()
	}
	if _, held := s.held[c]; !held {
		return store.ErrLost
	}
	if label == nil {
		label = new(f.label)
	}
	granted := f.granted
	f.renoting, f.noteIsOld = true, false

	s.mu.Unlock()
	err := f.Renote(*label, granted)
	s.mu.Lock()

	if err == nil {
		f.label = *label
	}
	f.renoting = false
	s.renoted.Broadcast()
	return err
}

// renoteOld writes down the times of the grants that have lasted until an audit.
func (s *Store) renoteOld() {
	s.mu.Lock()
	var old []*Claim
	for c := range s.held {
		if c.file.noteIsOld {
			c.file.noteIsOld = false
			old = append(old, c)
		}
	}
	s.mu.Unlock()
	for _, c := range old {
		_ = s.renote(c, nil) // Without it, a status may count the wait as part of the hold.
	}
}
