package claim

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/store"
)

// lockFile is a request's files, on which later requests of this process can rest
// once it is granted. They go when the last of those is released.
type lockFile struct {
	*keydir.Files
	key    string
	recent atomic.Pointer[recent] // nil until step 2 has listed

	// The store's mutex guards the rest.
	holders   int
	reusable  bool // it may be left idle, and has not had its time
	label     string
	granted   time.Time // zero if that is about the arrival in its name
	noteIsOld bool      // its note lacks that time
	renoting  bool      // somebody is rewriting its note
}

func (s *Store) newFile(req *store.Request) *lockFile {
	return &lockFile{Files: keydir.NewFiles(s.root, req), key: req.Key, label: req.Label}
}

func (f *lockFile) link(k *keydir.Key) error {
	f.recent.Store(nil)
	return f.Link(k)
}

// Pass grants req on the lock file of the holder c, under the terms of
// [store.Sharer]. It returns nil if it cannot.
//
// That file has kept out every rival since its own step 2 of [Claim.Try], so safety
// needs only steps 3 and 4. The look is for the sake of those who wait.
func (c *Claim) Pass(req store.Request, ahead Ahead) *Claim {
	if req.Prepare() != nil || req.Grace != c.req.Grace || c.file.Retired() {
		return nil
	}
	// The label may have been set since. A reader inside this one has to be let in all the same.
	if !req.InnerReader() && !c.store.labelled(c.file, req.Label) {
		return nil
	}
	next := &Claim{store: c.store, req: req, ahead: ahead, file: c.file}
	var view View
	err := c.file.Peek(func(k *keydir.Key) (err error) {
		if !req.InnerReader() {
			view, err = next.lookAgain(k)
		}
		return err
	})
	// An error is dropped here. The request is made afresh, meets it again and reports it.
	if err != nil || view.Blockers != nil {
		return nil
	}
	if err := next.grant(); err != nil {
		return nil
	}
	if req.Mode != store.Shared {
		c.passed = true
	}
	return next
}

// Release implements [store.Claim]. If a file cannot be removed, it returns the
// error, and keeps trying.
func (c *Claim) Release() error { return c.release(false) }

func (c *Claim) release(abandon bool) error {
	if c.released {
		return nil
	}
	c.released = true
	if c.token == 0 {
		return errs.Unless(store.ErrLost, c.file.Remove()) // Nothing was granted, so nothing is lost.
	}

	told, shared := c.store.forget(c)
	lost := told || c.file.LooksIdle()
	var err error
	// The last to leave learns of a loss by removing the file. The others have to
	// look, unless a successor's step 4 just has. They look while they still count
	// as holders, so that the file cannot be released under them.
	if shared && !c.passed {
		err = c.file.Verify()
	}
	last, reusable := c.store.leave(c.file)
	switch {
	case last && c.req.Mode.Writes() && (abandon || told):
		// A writer that was told of a loss may still have its file, as during its grace.
		err = errs.Join(err, c.file.Abandon())
	case last && reusable:
		err = errs.Join(err, c.store.leaveIdle(c.file))
	case last:
		err = errs.Join(err, c.file.Remove())
	}
	if lost && !errors.Is(err, store.ErrLost) {
		return errors.Join(store.ErrLost, err)
	}
	return err
}

// Verify implements [store.Verifier].
func (c *Claim) Verify() error { return c.file.Audit() }

// Inheritable implements [store.Inheriter]. The descriptor is that of the owner
// record, so it keeps alive every request that shares the record.
func (c *Claim) Inheritable() (*os.File, error) { return c.file.Inheritable() }

// HandTo implements [store.Inheriter], for every request that shares the record.
func (c *Claim) HandTo(pid int) error { return c.file.HandTo(pid) }
