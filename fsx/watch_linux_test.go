//go:build !lockdir_portable

package fsx_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/internal/wake"
)

// inotifyUse asks the kernel what this process has.
func inotifyUse() (instances, watches int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == "anon_inode:inotify" {
			info, _ := os.ReadFile(strings.Replace(link, "fd", "fdinfo", 1))
			instances, watches = instances+1, watches+strings.Count(string(info), "inotify wd:")
		}
	}
	return instances, watches
}

func TestAProcessHasOneInotifyInstanceAndOnlyWhileItIsUsed(t *testing.T) {
	uses := func(wantInstances, wantWatches int) {
		t.Helper()
		if instances, watches := inotifyUse(); instances != wantInstances || watches != wantWatches {
			t.Errorf("%d instances with %d watches, want %d with %d", instances, watches, wantInstances, wantWatches)
		}
	}
	d := newDir(t)
	watchers := make([]fsx.Watcher, 200)
	uses(0, 0)
	var stops []func()
	for i := range watchers {
		_, stop := watch(t, &watchers[i], d.Path())
		stops = append(stops, stop)
	}
	uses(1, 1)
	for _, stop := range stops {
		stop()
	}
	uses(1, 0)
	for i := range watchers {
		must(t, watchers[i].Close())
	}
	uses(0, 0)
}

func TestAFileThatIsOpenOrLinkedWakesItsSleeperWhenRemoved(t *testing.T) {
	d, w := newDir(t), newWatcher(t)
	must(t, d.Create("open", nil))
	must(t, d.Create("linked", nil))
	openFile(t, d, "open")
	must(t, d.Link("other", d, "linked"))
	for _, name := range []string{"open", "linked"} {
		c, _ := watch(t, w, d.Join(name))
		must(t, d.Remove(name))
		testproc.Woken(t, c)
	}
}

func TestADirectoryReplacedWhileOpenWakesTheOldSleeperAndServesTheNew(t *testing.T) {
	d, w := newDir(t), newWatcher(t)
	keeper(t)(d.MakeSub("sub"))
	old, stopOld := watch(t, w, d.Join("sub"))
	must(t, d.RemoveDir("sub")) // no event while it is open
	sub := keeper(t)(d.MakeSub("sub"))
	c, _ := watch(t, w, sub.Path())
	testproc.Woken(t, old)
	stopOld()
	must(t, sub.Create("file", nil))
	testproc.Woken(t, c)
}

// This is the sequence that makes fsnotify panic, if it is passed on as it comes.
func TestAWatchedPathMayComeToNameAnotherWatchedFile(t *testing.T) {
	d, w := newDir(t), newWatcher(t)
	a, b := keeper(t)(d.MakeSub("a")), keeper(t)(d.MakeSub("b"))
	must(t, a.Create("file", nil))
	must(t, b.Create("file", nil))
	old, stopOld := watch(t, w, a.Join("file"))
	_, stopB := watch(t, w, b.Join("file"))
	must(t, os.Rename(a.Path(), d.Join("aside"))) // a renamed ancestor gives no event
	must(t, os.Rename(b.Path(), a.Path()))
	_, stopNew := watch(t, w, a.Join("file"))
	testproc.Woken(t, old)
	stopOld()
	stopNew()
	stopB()

	c, _ := watch(t, w, a.Join("file"))
	must(t, fsx.Remove(a.Join("file")))
	testproc.Woken(t, c)
}

func TestAnOverflowWakesTheSleeperWhoseEventWasLost(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	queue, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	if queue > 1<<16 {
		t.Skipf("a queue of %d events takes too long to fill", queue)
	}
	busy, quiet, w := newDir(t), newDir(t), newWatcher(t)
	must(t, quiet.Create("file", nil))
	must(t, busy.Create("source", nil))
	watch(t, w, busy.Path())
	c, _ := watch(t, w, quiet.Join("file"))
	fsx.WithoutDelivery(func() {
		for range queue/2 + 2100 { // and what one read takes out
			must(t, busy.Link("link", busy, "source"))
			must(t, busy.Remove("link"))
		}
		must(t, quiet.Remove("file"))
	})
	testproc.Woken(t, c)
}

func TestARefusedWatcherIsAnErrorAndIsAskedForAgain(t *testing.T) {
	d, w := newDir(t), newWatcher(t)
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	c := wake.New()
	_, err := w.Watch(d.Path(), c)
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if err == nil || fsx.IsGone(err) {
		t.Errorf("with no descriptor to be had: %v", err)
	}
	testproc.Eventually(t, "a watch succeeds", func() bool {
		_, err := w.Watch(d.Path(), c)
		if !errors.Is(err, fsx.ErrNoEvents) { // the refusal is remembered for a while
			must(t, err)
		}
		return err == nil
	})
	must(t, d.Create("file", nil))
	testproc.Woken(t, c)
}
