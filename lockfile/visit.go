package lockfile

import (
	"errors"
	"io/fs"

	"github.com/lockdir/lockdir/fsx"
)

// maxRounds bounds how often a claim starts over because its directory, or the same
// lock file, went away.
const maxRounds = 100

// visit runs work in the key's directory, and runs it again if that directory or
// the home turns out to be gone.
func (c *Claim) visit(work func(*keyDir) error) (err error) {
	for range maxRounds {
		if err = c.visitOnce(work); err == nil {
			return nil
		}
		full := errors.Is(err, fsx.ErrTooManyLinks)
		if !full && !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if t := c.trace; t != nil && (full || !t.home.whole()) {
			_ = t.home.retire() // the trace keeps it open
		}
	}
	return err
}

func (c *Claim) visitOnce(work func(*keyDir) error) error {
	if c.trace == nil || c.trace.home.retired.Load() {
		if err := c.moveHome(); err != nil {
			return err
		}
	}
	h := c.trace.home
	dir, err := h.borrow(c.trace.keyName)
	if err != nil {
		return err
	}
	if err = work(dir); err == nil {
		h.giveBack(dir)
		return nil
	}
	// The next round may be in another directory, and must leave no claim here.
	if undo := c.unlink(dir); undo != nil {
		err = undo
	}
	_ = dir.Close() // the name may be a newer directory's, so that stays
	return err
}
