package lockfile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/store"
)

// trace is the files that one request has made. Once it is granted, other claims
// can share them: its names then stay as they are until the last has left.
type trace struct {
	home     *home
	arrival  store.Arrival
	keyName  string
	lockPath string // absolute, whether or not the file exists

	lock, ticket, note string // the names of the files that exist

	spelled   bool  // keyName spells the key
	holders   int32 // guarded by the store's mutex
	grantedAt moment

	// Nobody else was in the key's directory after this time, so no request that
	// arrived earlier has to yield to a ticket.
	aloneAt atomic.Int64
}

// moveHome gives the claim a new trace, in the current home.
func (c *Claim) moveHome() error {
	if old := c.trace; old != nil {
		c.trace = nil
		if err := unless(store.ErrLost, c.store.erase(old)); err != nil {
			return err
		}
	}
	h, err := c.store.enter()
	if err != nil {
		return err
	}
	t := &trace{home: h, arrival: c.req.Arrival}
	t.keyName, t.spelled = fsx.EncodeName(c.req.Key)
	c.trace = t
	t.lockPath = t.path(c.entry().lockName())
	return nil
}

// entry returns the request as the names of its files describe it.
func (c *Claim) entry() *Entry {
	e := &Entry{arrival: c.trace.arrival, owner: c.trace.home.self, mode: c.req.Mode}
	if c.waiting != nil {
		e.Place = c.waiting.place
	}
	return e
}

// annotate writes the note, if one is needed. It comes before the other files and
// goes after them, so whoever sees those finds it whole.
func (c *Claim) annotate(dir *keyDir) error {
	t := c.trace
	if t.note != "" || t.spelled && c.req.Label == "" {
		return nil
	}
	t.note = c.entry().noteName()
	return unless(fs.ErrExist, dir.Create(t.note, note{c.req.Key, c.req.Label}.text()))
}

// link creates the lock file. An upgrade's may be there already.
func (c *Claim) link(dir *keyDir) error {
	if err := c.annotate(dir); err != nil {
		return err
	}
	t := c.trace
	name := t.lockPath[strings.LastIndexByte(t.lockPath, filepath.Separator)+1:]
	err := dir.Link(name, t.home.owners, t.home.self)
	if t.lock != "" {
		return unless(fs.ErrExist, err)
	}
	if err == nil {
		t.lock = name
	}
	return err
}

// unlink withdraws the lock file, if there is one.
func (c *Claim) unlink(dir *keyDir) error {
	t := c.trace
	if t.lock == "" {
		return nil
	}
	err := unless(fs.ErrNotExist, dir.Remove(t.lock))
	if err == nil {
		t.lock = ""
	}
	return err
}

// Post creates the claim's ticket, at the place that its order gave it in view. If
// the ticket is removed, Post puts it back in the same place. It stays until the
// release.
func (c *Claim) Post(view View) error {
	w := c.beginWait()
	again := w.placed
	w.placed, w.place = true, view.place
	return c.visit(func(dir *keyDir) error {
		t := c.trace
		if again {
			// Others remove a ticket if its owner record is gone.
			if err := t.home.recordInPlace(); err != nil {
				return err
			}
		}
		if err := c.annotate(dir); err != nil {
			return err
		}
		t.ticket = c.entry().ticketName()
		return unless(fs.ErrExist, dir.Create(t.ticket, nil))
	})
}

// path returns the absolute path of a file in the key's directory, or of that
// directory if name is empty.
func (t *trace) path(name string) string {
	const slash = string(filepath.Separator)
	if name == "" {
		return t.home.keys.Join(t.keyName)
	}
	return t.home.keys.Path() + slash + t.keyName + slash + name
}

// linked reports whether the lock file is at its path, and is no mere copy.
func (t *trace) linked() (bool, error) { return fsx.Names(t.lockPath, t.home.owner.FileID()) }

func (t *trace) verify() error {
	there, err := t.linked()
	if err == nil && !there {
		return store.ErrLost
	}
	return err
}

// erase removes t's files. What it cannot remove now, the audits keep trying. It
// returns [store.ErrLost] if the lock file was not there.
func (s *Store) erase(t *trace) error {
	lost, err := t.removeFiles()
	if err != nil {
		s.mu.Lock()
		s.litter = append(s.litter, t)
		s.arm()
		s.mu.Unlock()
	} else {
		if !t.home.keeps(t.keyName) {
			_ = t.home.keys.RemoveDir(t.keyName) // fails if it is in use
		}
		err = t.home.leave()
	}
	if lost {
		return errors.Join(store.ErrLost, err)
	}
	return err
}

// removeFiles goes by absolute path, as the other processes do, and so learns if
// the directory was moved.
func (t *trace) removeFiles() (lost bool, err error) {
	for _, name := range []*string{&t.lock, &t.ticket, &t.note} {
		if *name == "" {
			continue
		}
		path := t.lockPath
		if name != &t.lock {
			path = t.path(*name)
		}
		if err := fsx.Remove(path); fsx.IsGone(err) {
			lost = lost || name == &t.lock
			_ = t.home.keys.Remove(filepath.Join(t.keyName, *name)) // it may have moved along
		} else if err != nil {
			return lost, err
		}
		*name = ""
	}
	return lost, nil
}
