//go:build (linux || darwin || windows) && !lockdir_portable

package fsx_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/internal/wake"
)

func newWatcher(t *testing.T) *fsx.Watcher {
	w := new(fsx.Watcher)
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

func watch(t *testing.T, w *fsx.Watcher, path string) (c chan struct{}, stop func()) {
	t.Helper()
	c = wake.New()
	stop, err := w.Watch(path, c)
	must(t, err)
	return c, stop
}

func TestADirectorysSleeperWakesForEachChange(t *testing.T) {
	d := newDir(t)
	c, _ := watch(t, newWatcher(t), d.Path()+string(filepath.Separator))
	must(t, d.Create("file", nil))
	testproc.Woken(t, c)
	must(t, d.Remove("file"))
	testproc.Woken(t, c)
}

func TestAMissingFileCannotBeWatched(t *testing.T) {
	_, err := newWatcher(t).Watch(newDir(t).Join("missing"), wake.New())
	failsWith(t, fs.ErrNotExist, err)
}

func TestASleeperWhoLeavesTakesOnlyItsOwnWatch(t *testing.T) {
	d, leaver := newDir(t), newWatcher(t)
	must(t, d.Create("file", nil))
	left, stop := watch(t, leaver, d.Join("file"))
	stays, _ := watch(t, newWatcher(t), d.Join("file"))
	stop()
	must(t, leaver.Close())
	must(t, leaver.Close())
	must(t, d.Remove("file"))
	testproc.Woken(t, stays)
	if len(left) > 0 {
		t.Error("the one who left was woken")
	}
}

func TestAWatcherWorksAgainAfterClose(t *testing.T) {
	d, w := newDir(t), newWatcher(t)
	_, stopOld := watch(t, w, d.Path())
	must(t, w.Close())
	c, _ := watch(t, w, d.Path())
	stopOld()
	must(t, d.Create("file", nil))
	testproc.Woken(t, c)
}

// A file system soon gives the new file the old one's number.
func TestANameThatComesBackIsWatchedAfresh(t *testing.T) {
	d, w := newDir(t), newWatcher(t)
	for range 100 {
		must(t, d.Create("file", nil))
		c, _ := watch(t, w, d.Join("file"))
		must(t, d.Remove("file"))
		testproc.Woken(t, c)
	}
}

func TestWatchersComeAndGoInAStormOfEvents(t *testing.T) {
	d := newDir(t)
	var all sync.WaitGroup
	for i := range 4 {
		all.Go(func() {
			var w fsx.Watcher
			name := strconv.Itoa(i)
			for round := range 40 {
				created := d.Create(name, nil)
				stopDir, errDir := w.Watch(d.Path(), wake.New())
				stopFile, errFile := w.Watch(d.Join(name), wake.New())
				if err := errors.Join(created, errDir, errFile, d.Remove(name)); err != nil {
					t.Error(err)
					return
				}
				stopFile()
				if round%2 == 1 {
					if err := w.Close(); err != nil {
						t.Error(err)
					}
				}
				stopDir()
			}
		})
	}
	all.Wait()
}
