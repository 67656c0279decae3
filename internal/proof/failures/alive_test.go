package failures

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

const year = 365 * 24 * time.Hour

func TestHolderKeepsItsKeyHoweverOldItsFilesLook(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held, rival := s.start().Hold(exclusive), s.start()
	for _, age := range []time.Duration{year, -year} {
		then := time.Now().Add(-age)
		s.must(filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chtimes(path, then, then))
		}))
		s.must(rival.Prune())
		s.busy(rival)
	}
	s.must(held.Release())
}

// A bubble's clock starts in the year 2000, and a sleep moves it at once.
func TestHolderKeepsItsKeyWhenTheClockSteps(t *testing.T) {
	s := newScene(t)
	held := s.start().Hold(exclusive)
	synctest.Test(t, func(t *testing.T) {
		s := scene{t, s.Config}
		for range 2 {
			locks, err := lockdir.Open(s.Dir)
			s.must(err)
			_, err = locks.Prune(t.Context())
			s.must(err)
			_, err = locks.Acquire(t.Context(), key, lockdir.SkipIfBusy())
			s.is(err, lockdir.ErrBusy)
			s.must(locks.Close())
			time.Sleep(100 * year)
		}
	})
	s.must(held.Release())
}

func TestHolderKeepsItsKeyAfterDroppingEveryReference(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	holder, rival := s.withQuirk("forgetful").start(), s.start()
	s.busy(holder)
	// Without the PID, only the kernel lock speaks for the holder, as it does
	// across containers. A finalizer would have dropped that.
	s.must(os.Truncate(s.lockFile(), 0))
	s.busy(rival)
	holder.Kill()
	rival.Hold(exclusive)
}

func init() {
	quirks["forgetful"] = func(dir string) error {
		err := holdAndForget(dir)
		for range 3 {
			done := make(chan struct{})
			runtime.SetFinalizer(new([64]byte), func(*[64]byte) { close(done) })
			runtime.GC()
			<-done
		}
		return err
	}
}

// It is btrfs that puts this to the test: the upgrade opens the key's directory anew,
// and a reader comes between that and its first listing.
func TestUpgradeSeesAReaderThatCameAfterItOpenedTheKeysDirectory(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	writer, reader := s.start(), s.start()
	base := writer.Hold(testproc.Ask{Key: key, Mode: "upgradable"})
	const moreThanStayOpen = 101
	for i := range moreThanStayOpen {
		s.must(writer.Hold(testproc.Ask{Key: strconv.Itoa(i)}).Release())
	}
	writer.SetTrap(testproc.Trap{Op: seam.Link, Suffix: ".lock", At: 1})
	upgrade := base.Upgrade(testproc.Ask{})
	writer.AwaitTrap()
	reading := reader.Hold(shared)
	writer.SetTrap(testproc.Trap{})
	s.awaitVerdict(writer, upgrade)
	s.must(reading.Release())
	s.follows(upgrade, reading.Granted())
}

func TestHolderKeepsItsKeyWithoutItsRecord(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := s.start().Hold(exclusive)
	s.must(fsx.Remove(s.list(s.path("owners"), "")[0]))
	rival := s.start()
	s.must(rival.Prune())
	if token, err := rival.Ask(try).Result(); err == nil {
		t.Fatalf("a rival got the key, with token %d", token)
	}
	waiting := s.queue(rival, exclusive)
	s.must(held.Release())
	s.follows(waiting, held.Granted())
}
