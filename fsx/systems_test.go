package fsx_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
)

// answering makes the next operations of one kind fail with err, so many times.
func answering(op seam.Op, err error, times int) (restore func()) {
	return seam.Install(seam.Hooks{Before: func(now seam.Op, _ string) error {
		if now != op || times == 0 {
			return nil
		}
		times--
		return err
	}})
}

const always = -1

// It is btrfs that puts this to the test.
func TestTheFirstListingHasWhatWasMadeSinceTheOpening(t *testing.T) {
	d := newDir(t)
	must(t, d.Create("before", nil))
	again := keeper(t)(fsx.OpenDir(d.Path()))
	must(t, d.Create("since", nil))
	holds(t, again, "before", "since")
}

func TestOnlyALackOfDirectorySyncsIsTolerated(t *testing.T) {
	path := newDir(t).Join("file")
	for answer, want := range map[syscall.Errno]error{syscall.EINVAL: nil, syscall.EOPNOTSUPP: nil, syscall.EIO: syscall.EIO} {
		restore := answering(seam.Sync, answer, always)
		failsWith(t, want, fsx.SyncName(path))
		failsWith(t, want, fsx.SyncPath(path))
		restore()
	}
}

func TestSyncPathSyncsEveryDirectoryAboveAndTheNearestLast(t *testing.T) {
	d := newDir(t)
	var synced []string
	defer seam.Install(seam.Hooks{Before: func(_ seam.Op, path string) error {
		synced = append(synced, path)
		return nil
	}})()
	must(t, fsx.SyncPath(d.Join("file")))
	var want []string
	for dir := d.Path(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		want = append(want, filepath.Dir(dir))
	}
	if !slices.Equal(synced, append(want, d.Path())) {
		t.Errorf("synced %q", synced)
	}
}

// The file system is made to answer as that of macOS can.
func TestCreationOutlastsAPassingEINVAL(t *testing.T) {
	d := newDir(t)
	must(t, d.Create("source", nil))
	for op, create := range map[seam.Op]func() error{
		seam.Create: func() error { return d.Create("file", nil) },
		seam.Link:   func() error { return d.Link("link", d, "source") },
		seam.Mkdir:  func() error { return fsx.MakePrivate(d.Join("sub")) },
	} {
		restore := answering(op, syscall.EINVAL, always)
		failsWith(t, syscall.EINVAL, create())
		restore()
		restore = answering(op, syscall.EINVAL, 2)
		failsWith(t, nil, create())
		restore()
	}
	holds(t, d, "file", "link", "source", "sub")
}

func TestALackOfHardLinksIsToldFromOtherFailures(t *testing.T) {
	d := newDir(t)
	for answer, lacks := range map[error]bool{errors.ErrUnsupported: true, syscall.EACCES: true, syscall.EIO: false} {
		restore := answering(seam.Link, answer, always)
		_, err := d.Publish("file", nil, func(*os.File) error { return nil })
		restore()
		if errors.Is(err, fsx.ErrNoLinks) != lacks || !errors.Is(err, answer) {
			t.Errorf("when a link gives %q: %v", answer, err)
		}
	}
	holds(t, d)
}
