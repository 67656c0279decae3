package keydir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/store"
)

// The entries of a lock directory.
const (
	formatName = "format"
	fenceName  = "fence"
	marksName  = "marks"
	ownersName = "owners"
	keysName   = "keys"

	formatVersion = 1
)

// ErrFormat means that the directory is not in a format that this version knows.
var ErrFormat = errors.New("unknown lock directory format")

// tree is the fixed part of a lock directory, opened.
type tree struct {
	root *fsx.Dir
	// These two are nil if they are missing, and the tree was opened only to look.
	owners, keys *fsx.Dir
	// self is the name of our own owner record, if we have one.
	self string

	// A session opens marks at once. Others do so when they first meet a lock file, and
	// until then marksFlag says how.
	marks       *marks.Table
	marksOpened bool
	marksFlag   int
}

func (t *tree) table() *marks.Table {
	if !t.marksOpened {
		t.marks, t.marksOpened = marks.OpenExisting(t.root, marksName, t.marksFlag), true
	}
	return t.marks
}

func openTree(path string, create bool) (*tree, error) {
	root, err := fsx.OpenDir(path)
	if err != nil {
		return nil, err
	}
	t := &tree{root: root, marksFlag: os.O_RDONLY}
	if err := t.openParts(create); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t *tree) openParts(create bool) error {
	if err := t.root.CheckLocal(); err != nil {
		return err
	}
	if err := t.checkFormat(create); err != nil {
		return err
	}
	var err error
	t.owners, err = t.sub(ownersName, create)
	if err != nil {
		return err
	}
	t.keys, err = t.sub(keysName, create)
	if t.owners == nil && t.keys != nil {
		// The directory's first user has made both between our two looks. Without
		// the owners, every waiter would look dead.
		t.owners, err = t.sub(ownersName, false)
	}
	return err
}

func (t *tree) sub(name string, create bool) (*fsx.Dir, error) {
	if create {
		return t.root.MakeSub(name)
	}
	dir, err := t.root.Sub(name)
	return dir, errs.Unless(fs.ErrNotExist, err)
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
	failures := []error{t.marks.Close()}
	for _, dir := range []*fsx.Dir{t.keys, t.owners, t.root} {
		if dir != nil {
			failures = append(failures, dir.Close())
		}
	}
	return errors.Join(failures...)
}

// inspect runs look on the directory as it is now, and creates nothing. If the
// directory is missing there is nothing to see, and look does not run.
func (r *Root) inspect(ctx context.Context, look func(*tree) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t, err := openTree(r.path, false)
	if err != nil {
		return errs.Unless(fs.ErrNotExist, err)
	}
	return errors.Join(look(t), t.close())
}

// inspectKey is inspect for one key. If that has no directory, look does not run.
func (r *Root) inspectKey(ctx context.Context, key string, look func(*Key) error) error {
	if err := store.CheckKey(key); err != nil {
		return err
	}
	name, _ := filename.EncodeKey(key)
	return r.inspect(ctx, func(t *tree) error { return t.inspectKey(name, look) })
}

// inspectKey runs look in the key's directory that has the given name, if it exists.
func (t *tree) inspectKey(name string, look func(*Key) error) error {
	if t.keys == nil {
		return nil
	}
	dir, err := t.keys.Sub(name)
	if err == nil {
		err = errors.Join(look(&Key{tree: t, dir: dir, name: name}), dir.Close())
	}
	return errs.Unless(fs.ErrNotExist, err)
}

func listIfThere(dir *fsx.Dir) ([]string, error) {
	if dir == nil {
		return nil, nil
	}
	names, err := dir.List()
	return names, errs.Unless(fs.ErrNotExist, err)
}

func isGone(path string) bool {
	_, err := fsx.Stat(path)
	return fsx.IsGone(err)
}
