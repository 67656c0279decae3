package locktest

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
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
type record struct {
	dir  *fsx.Dir
	name string
}

func recordOf(fixture string) record {
	name, _ := fsx.EncodeName(fixture)
	return record{name: name}
}

func openRecords(lockDir string) (*fsx.Dir, error) {
	root, err := fsx.OpenDir(lockDir)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // only read
	return root.MakeSub(recordsName)
}

func (r record) gateKey() string  { return reserved + "fixture/" + r.name }
func (r record) usersKey() string { return reserved + "fixture-users/" + r.name }

func (r record) read() ([]byte, error)   { return r.dir.ReadFile(r.name, math.MaxInt64) }
func (r record) write(text []byte) error { return r.dir.Create(r.name, text) }

func (r record) remove() error {
	if err := r.dir.Remove(r.name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// forgetOldest removes the unused among all but the newest records. Nothing rests
// on it, so what fails is left for the next set-up.
func forgetOldest(u *user, dir *fsx.Dir) {
	names, _ := dir.List()
	names = slices.DeleteFunc(names, func(name string) bool { return !fsx.IsName(name) })
	if len(names) <= keptRecords {
		return
	}
	written := make(map[string]time.Time, len(names))
	for _, name := range names {
		info, _ := dir.Stat(name)
		written[name] = info.Modified
	}
	slices.SortFunc(names, func(a, b string) int { return written[b].Compare(written[a]) })
	for _, name := range names[keptRecords:] {
		r := record{dir, name}
		_ = u.Do(background, r.gateKey(), func(ctx context.Context, _ *lockdir.Lease) error {
			if used, err := u.IsHeld(ctx, r.usersKey()); used || err != nil {
				return err
			}
			return r.remove()
		}, lockdir.SkipIfBusy(), lockdir.Label(u.label))
	}
}
