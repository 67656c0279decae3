package once

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/leftover"
)

const treeSuffix = ".d"

// tree is a directory being built, beside the place where it will be published. Windows
// cannot lock a directory, so an empty file draft stands guard for it. The guard is
// made first and removed last, and the tree has its name plus treeSuffix: a tree
// without a guard is left over.
type tree struct {
	guard *draft
	name  string
	// top stays open until the seal, so that no other directory can get its identity.
	top *fsx.Dir
	id  fsx.FileID
}

func newTree(guard *draft) (*tree, error) {
	t := &tree{guard: guard, name: guard.name + treeSuffix}
	if err := os.Mkdir(t.path(), 0o777); err != nil {
		return nil, err
	}
	var err error
	t.top, err = guard.dir.Sub(t.name)
	if err != nil {
		return nil, errors.Join(err, guard.dir.RemoveTree(t.name))
	}
	info, err := t.top.Stat(".")
	if err != nil {
		t.discard()
		return nil, err
	}
	t.id = info.ID
	return t, nil
}

func (t *tree) path() string { return t.guard.dir.Join(t.name) }

// seal puts the tree on the disk.
func (t *tree) seal(ctx context.Context) error {
	// A builder may have made its directory again after somebody removed half the work.
	if err := stillNames(t.path(), t.id); err != nil {
		return err
	}
	if err := t.top.Close(); err != nil {
		return err
	}
	if err := t.guard.dir.SyncTree(ctx, t.name); err != nil {
		return err
	}
	// Without its guard, the tree may have been swept in part. On Windows, the guard's
	// sync also writes the names in the tree.
	return t.guard.seal(ctx)
}

func (t *tree) move(name string) error { return t.guard.dir.MoveDir(name, t.name) }

// discard removes the tree, if it still has its temporary name.
func (t *tree) discard() {
	_ = t.top.Close()                  // The seal may have closed it.
	_ = t.guard.dir.RemoveTree(t.name) // A sweep tries again.
}

// sweep removes the drafts of dead builders: first files and guards, whose locks are
// free, and then the trees that have no guard.
func sweep(dir *fsx.Dir) {
	leftover.Sweep(dir, draftPrefix)
	if !leftover.SweepIsDue(dir, rand.Int64N) {
		return
	}
	names, _ := dir.List() // The next sweep finds what this one misses.
	for _, name := range names {
		guard, isTree := strings.CutSuffix(name, treeSuffix)
		if !isTree || !strings.HasPrefix(name, draftPrefix) {
			continue
		}
		// The listing is no snapshot, so it cannot show that the guard is missing.
		if _, err := dir.Stat(guard); errors.Is(err, fs.ErrNotExist) {
			_ = dir.RemoveTree(name)
		}
	}
}
