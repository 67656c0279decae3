package staleness_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/staleness"
)

// dropLocks drops the kernel locks that this process has taken through a path with
// the given prefix.
func dropLocks(t *testing.T, prefix string) {
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	for _, entry := range descriptors {
		path, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		fd, _ := strconv.Atoi(entry.Name())
		if strings.HasPrefix(path, prefix) {
			must(t, unix.Flock(fd, unix.LOCK_UN))
		}
	}
}

func before(op seam.Op, do func(path string)) (restore func()) {
	return seam.Install(seam.Hooks{Before: func(now seam.Op, path string) error {
		if now == op {
			do(path)
		}
		return nil
	}})
}

func realDir(t *testing.T) *fsx.Dir {
	path, err := fsx.Resolve(t.TempDir())
	must(t, err)
	return openDir(t, path)
}

func refusesToPublish(t *testing.T, dir *fsx.Dir, want error) {
	t.Helper()
	_, err := staleness.Publish(dir)
	if names, _ := dir.List(); !errors.Is(err, want) || len(names) > 0 {
		t.Errorf("got %v, want %v; %q is left", err, want, names)
	}
}

func TestNobodyPublishesWhereKernelLocksKeepNobodyOut(t *testing.T) {
	dir := realDir(t)
	defer before(seam.Lock, func(string) { dropLocks(t, dir.Path()) })()
	refusesToPublish(t, dir, fsx.ErrNoLocks)
}

func TestNobodyPublishesWhereALinkIsACopy(t *testing.T) {
	dir := realDir(t)
	defer before(seam.Open, func(path string) {
		text, err := os.ReadFile(path)
		must(t, errors.Join(err, os.Remove(path), os.WriteFile(path, text, 0o600)))
	})()
	refusesToPublish(t, dir, fsx.ErrNoLinks)
}

// publishByName publishes as under gVisor, where the lock that was taken through the
// temporary name does not show. It calls meanwhile before each lock of a record's name.
func publishByName(t *testing.T, dir *fsx.Dir, meanwhile func(name string)) *staleness.Owner {
	defer before(seam.Lock, func(path string) {
		dropLocks(t, dir.Join(filename.TempPrefix))
		if name := filepath.Base(path); filename.IsOwner(name) {
			meanwhile(name)
		}
	})()
	o, err := staleness.Publish(dir)
	must(t, err)
	return o
}

func TestALockThatShowsByNameIsJudgedThroughTheRecord(t *testing.T) {
	owners, key := realDir(t), realDir(t)
	o := publishByName(t, owners, func(string) {})
	// To a probe, a link under gVisor is what a copy is here.
	text, err := owners.ReadFile(o.Name(), 4096)
	must(t, errors.Join(err, key.Create("link", text)))
	judge := func(when string, wantDead, wantErr bool) {
		t.Helper()
		_, dead, err := staleness.ExamineLink(key, "link", owners, o.Name())
		if dead != wantDead || (err != nil) != wantErr || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: dead is %v, %v", when, dead, err)
		}
	}
	judge("while it lives", false, false)
	if _, dead, err := staleness.Examine(key, "link"); dead || err == nil {
		t.Errorf("through the link alone: dead is %v, %v", dead, err)
	}
	must(t, os.Rename(owners.Join(o.Name()), owners.Join("aside")))
	judge("without its record", false, true)
	must(t, os.Rename(owners.Join("aside"), owners.Join(o.Name())))
	dropLocks(t, owners.Path())
	judge("after its death", true, false)
	must(t, o.Close())
}

func TestARecordStaysWhileALinkNeedsItToProveADeath(t *testing.T) {
	dir := realDir(t)
	o := publishByName(t, dir, func(string) {})
	sweep := func(when string, want bool) {
		t.Helper()
		removed, err := staleness.RemoveDead(dir, o.Name())
		there, _ := fsx.Names(dir.Join(o.Name()), o.FileID())
		if removed != want || there == want || err != nil {
			t.Errorf("%s: removed is %v, there is %v, %v", when, removed, there, err)
		}
	}
	sweep("while it lives", false)
	must(t, dir.Link("link", dir, o.Name()))
	dropLocks(t, dir.Path())
	sweep("while it has a link", false)
	must(t, dir.Remove("link"))
	sweep("at last", true)
	must(t, o.Close())
}

func TestAnOwnerThatIsSweptBeforeItLocksByNameStartsAgain(t *testing.T) {
	dir := realDir(t)
	var swept string
	o := publishByName(t, dir, func(name string) {
		if swept != "" {
			return
		}
		swept = name
		if removed, err := staleness.RemoveDead(dir, name); !removed {
			t.Errorf("the sweep removed nothing: %v", err)
		}
	})
	if o.Name() == swept {
		t.Error("it kept the record that was swept")
	}
	examine(t, dir, o.Name(), false)
	must(t, o.Close())
}
