package lockfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/staleness"
)

// The entries of a lock directory.
const (
	formatName = "format"
	fenceName  = "fence"
	ownersName = "owners"
	keysName   = "keys"

	formatVersion = 1
)

// ErrFormat means that the directory is not in a format that this version knows.
var ErrFormat = errors.New("unknown lock directory format")

// tree is an open lock directory.
type tree struct {
	root, owners, keys *fsx.Dir // only in a tree that was not created can the last two be nil
	self               string   // the owner that needs no examining
}

func openTree(path string, create bool) (_ *tree, err error) {
	t := &tree{}
	if t.root, err = fsx.OpenDir(path); err != nil {
		return nil, err
	}
	err = t.root.CheckLocal()
	if err == nil {
		err = t.checkFormat(create)
	}
	if err == nil {
		t.owners, err = t.sub(ownersName, create)
	}
	if err == nil {
		t.keys, err = t.sub(keysName, create)
	}
	// Both may have been made meanwhile. Without owners, every ticket looks dead.
	if err == nil && t.owners == nil && t.keys != nil {
		t.owners, err = t.sub(ownersName, false)
	}
	if err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t *tree) sub(name string, create bool) (*fsx.Dir, error) {
	if create {
		return t.root.MakeSub(name)
	}
	dir, err := t.root.Sub(name)
	return dir, unless(fs.ErrNotExist, err)
}

func (t *tree) checkFormat(create bool) error {
	text, err := t.root.ReadFile(formatName, 64)
	if errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil
		}
		f, err := t.root.Publish(formatName, fmt.Appendln(nil, formatVersion), fsx.Sync)
		switch {
		case errors.Is(err, fs.ErrExist):
			return t.checkFormat(false)
		case err != nil:
			return err
		}
		return f.Close()
	}
	if err != nil {
		return err
	}
	switch version, _ := strconv.Atoi(strings.TrimSpace(string(text))); {
	case version == formatVersion:
		return nil
	case version > formatVersion:
		return fmt.Errorf("%w: %s has the newer format %d, and this program knows format %d: upgrade it",
			ErrFormat, t.root.Path(), version, formatVersion)
	}
	return fmt.Errorf("%w: %s holds %q, not a version: give lockdir a directory of its own or, if that file is lockdir's, delete it",
		ErrFormat, t.root.Join(formatName), text)
}

func (t *tree) close() error {
	var errs []error
	for _, dir := range []*fsx.Dir{t.keys, t.owners, t.root} {
		if dir != nil {
			errs = append(errs, dir.Close())
		}
	}
	return errors.Join(errs...)
}

// inspect runs look on the directory as it is now, and creates nothing. If the
// directory is missing there is nothing to see, and look does not run.
func (s *Store) inspect(ctx context.Context, look func(*tree) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t, err := openTree(s.path, false)
	if err != nil {
		return unless(fs.ErrNotExist, err)
	}
	return errors.Join(look(t), t.close())
}

// inspectKey is inspect for the key whose directory has the given name.
func (t *tree) inspectKey(name string, look func(*fsx.Dir) error) error {
	if t.keys == nil {
		return nil
	}
	dir, err := t.keys.Sub(name)
	if err == nil {
		err = errors.Join(look(dir), dir.Close())
	}
	return unless(fs.ErrNotExist, err)
}

func list(dir *fsx.Dir) (listing, error) {
	names, err := dir.List()
	return parseListing(names), err
}

type verdict int

const (
	alive    verdict = iota // or it could not be examined
	dead                    // certainly
	vanished                // its lock file has gone since the listing, and may come back
)

// examine judges an entry of the key directory dir.
func (t *tree) examine(dir *fsx.Dir, e *Entry) (verdict, error) {
	switch {
	case e.dead:
		return dead, nil
	case e.process != nil:
		return alive, nil
	}
	process, isDead, err := staleness.Self(), false, error(nil)
	switch {
	case e.owner == t.self:
	case e.lock != "":
		// Through the lock file itself: a cleaner may have taken the record.
		if process, isDead, err = staleness.ExamineLink(dir, e.lock, t.owners, e.owner); errors.Is(err, fs.ErrNotExist) {
			return vanished, nil
		}
	case t.owners == nil:
		isDead = true
	default:
		// Nothing rests on a ticket, and a live owner posts it again.
		process, isDead, err = staleness.Examine(t.owners, e.owner)
		isDead = isDead || errors.Is(err, fs.ErrNotExist)
	}
	if e.dead = isDead; isDead {
		return dead, nil
	}
	e.process = &process
	return alive, err
}

// remove removes an entry's files. The lock file goes first, since waiters wake
// when the ticket does.
func remove(dir *fsx.Dir, e *Entry) error {
	for _, name := range e.files() {
		if name == "" {
			continue
		}
		if err := unless(fs.ErrNotExist, dir.Remove(name)); err != nil {
			return err
		}
	}
	return nil
}

// unless returns err, unless it is the harmless one.
func unless(harmless, err error) error {
	if err == nil || errors.Is(err, harmless) {
		return nil
	}
	return err
}
