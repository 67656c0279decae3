package locktest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
)

const (
	recordsName = "fixtures"

	// keptRecords bounds the records of fixtures whose last user was killed and
	// whose name nobody uses again.
	keptRecords = 64
)

// record is the file DIR/fixtures/NAME, which holds a fixture's value from its
// set-up to the end of its tear-down. It is touched only behind the gate, and
// through fsx: go test would count a file that package os opens as an input of the
// test, and not use its cache.
type record struct{ lockDir, name string }

func recordOf(u *user, fixture string) record {
	name, _ := filename.EncodeKey(fixture)
	return record{u.Dir(), name}
}

// inDir opens the directory for each use, since minutes can pass between two.
func (r record) inDir(use func(*fsx.Dir) error) error {
	root, err := fsx.OpenDir(r.lockDir)
	if err != nil {
		return err
	}
	dir, err := root.MakeSub(recordsName)
	if err == nil {
		err = errors.Join(use(dir), dir.Close())
	}
	return errors.Join(err, root.Close())
}

func (r record) gateKey() string  { return reserved + "fixture/" + r.name }
func (r record) usersKey() string { return reserved + "fixture-users/" + r.name }

// read decodes the value into each of copies.
func read[T any](r record, copies ...*T) error {
	var text []byte
	err := r.inDir(func(dir *fsx.Dir) (err error) {
		text, err = dir.ReadFile(r.name, math.MaxInt64)
		return err
	})
	for _, to := range copies {
		if err == nil {
			err = decode(text, to)
		}
	}
	if err != nil {
		return fmt.Errorf("reading its value: %w", err)
	}
	return nil
}

func (r record) write(text []byte) error {
	return r.inDir(func(dir *fsx.Dir) error { return dir.Create(r.name, text) })
}

func (r record) remove() error {
	if err := r.inDir(func(dir *fsx.Dir) error { return dir.Remove(r.name) }); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// forgetOldest removes the unused among all but the newest records. One that cannot
// be removed is left for the next set-up.
func forgetOldest(u *user, dir *fsx.Dir) error {
	names, err := dir.List()
	names = slices.DeleteFunc(names, func(name string) bool { return !filename.IsKey(name) })
	if len(names) <= keptRecords {
		return err
	}
	written := make(map[string]time.Time, len(names))
	for _, name := range names {
		info, _ := dir.Stat(name)
		written[name] = info.Modified
	}
	slices.SortFunc(names, func(a, b string) int { return written[b].Compare(written[a]) })
	for _, name := range names[keptRecords:] {
		r := record{u.Dir(), name}
		_ = u.Do(background, r.gateKey(), func(ctx context.Context, _ *lockdir.Lease) error {
			if used, err := u.IsHeld(ctx, r.usersKey()); used || err != nil {
				return err
			}
			return r.remove()
		}, lockdir.SkipIfBusy(), lockdir.Label(u.label))
	}
	return nil
}
