package once

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/lockdir/lockdir/fsx"
)

const draftPrefix = ".lockdir-once-"

// draft is a file being built, in the directory where it will be published. Its
// name is never used again, and its builder holds its kernel lock: a draft whose
// lock is free is litter.
type draft struct {
	dir  *fsx.Dir
	name string
	file *os.File
	// lock is read-only and outlasts file, since a program cannot be run while it is
	// open for writing.
	lock *os.File
}

func newDraft(dir *fsx.Dir) (*draft, error) {
	// Unlike os.OpenFile, this lets Windows rename the draft while a child of the
	// builder still has its handle.
	root, err := os.OpenRoot(dir.Path())
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }() // nothing is written through it
	for {
		d := &draft{dir: dir, name: draftPrefix + strings.ToLower(rand.Text())}
		d.file, err = root.OpenFile(d.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return nil, err
		}
		d.lock, err = dir.Open(d.name, os.O_RDONLY)
		if err == nil {
			err = fsx.Lock(d.lock)
		}
		if err == nil {
			_, err = dir.Stat(d.name)
		}
		if err == nil {
			return d, nil
		}
		d.discard()
		if !errors.Is(err, fsx.ErrLocked) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// A sweep came before the lock.
	}
}

// seal puts the content on the disk.
func (d *draft) seal(context.Context) error {
	if err := fsx.Sync(d.file); errors.Is(err, fs.ErrClosed) {
		return fmt.Errorf("the builder must not close its file, which File syncs and closes: %w", fs.ErrClosed)
	} else if err != nil {
		return err
	}
	if err := d.file.Close(); err != nil {
		return err
	}
	info, err := fsx.Identify(d.lock)
	if err != nil {
		return err
	}
	return stillNames(d.file.Name(), info.ID)
}

// stillNames fails unless the draft at path is the one that was made there.
func stillNames(path string, id fsx.FileID) error {
	same, err := fsx.Names(path, id)
	if err == nil && !same {
		return fmt.Errorf("%s was removed or replaced during the build", path)
	}
	return err
}

func (d *draft) move(name string) error { return d.dir.Move(name, d.name) }

// discard gives up the temporary name, if the draft still has it.
func (d *draft) discard() {
	_ = d.file.Close()       // unless it is sealed, its content counts for nothing
	_ = d.dir.Remove(d.name) // or a sweep does
	if d.lock != nil {
		_ = fsx.Unlock(d.lock)
	}
}
