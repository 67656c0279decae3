package load

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/internal/wake"
)

// Each waiter is the first for its key, and so would like to stand by, which takes a thread.
func TestWaitingForAThousandKeysTakesNoThreadForEach(t *testing.T) {
	const keys, mostThreads, mostStandingBy = 1000, 100, 2
	dir := t.TempDir()
	var all testproc.Ask
	for i := range keys {
		all.Keys = append(all.Keys, strconv.Itoa(i))
	}
	held := testproc.Start(t, testproc.Config{Dir: dir}).Hold(all)
	locks := open(t, dir)
	var standingBy atomic.Int64
	posted, letGo := make(chan struct{}, keys), make(chan struct{})
	defer seam.Install(seam.Hooks{
		Before: func(op seam.Op, path string) error {
			if op == seam.Create && filepath.Ext(path) == ".ticket" {
				wake.Send(posted)
			}
			return nil
		},
		Await: func(string, func() bool, time.Duration) {
			standingBy.Add(1)
			<-letGo
		},
	})()

	threads := pprof.Lookup("threadcreate").Count()
	var waiters sync.WaitGroup
	for _, key := range all.Keys {
		waiters.Go(func() {
			if err := locks.Do(t.Context(), key, func(context.Context, *lockdir.Lease) error { return nil }); err != nil {
				t.Error(err)
			}
		})
		// One at a time, as the runtime also adds threads for file operations that overlap.
		testproc.Woken(t, posted)
	}
	added := pprof.Lookup("threadcreate").Count() - threads
	if n := standingBy.Load(); added > mostThreads || n > mostStandingBy {
		t.Errorf("%d keys needed %d more threads, and %d waiters stand by", keys, added, n)
	}
	close(letGo)
	must(t, held.Release())
	waiters.Wait()
}

// A round of audits looks at only a thousand of the lock files while nothing seems to have
// changed.
func TestLossesAreNoticedWithinASecondAmongThousandsOfKeys(t *testing.T) {
	const keys, harmed = 1200, 10
	top := t.TempDir()
	dir := filepath.Join(top, "locks")
	var looks atomic.Int64
	defer seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
		if op == seam.Stat && filepath.Ext(path) == ".lock" {
			looks.Add(1)
		}
		return nil
	}})()
	synctest.Test(t, func(t *testing.T) {
		locks := open(t, dir)
		var leases []*lockdir.Lease
		for i := range keys {
			lease, err := locks.Acquire(t.Context(), strconv.Itoa(i))
			must(t, err)
			leases = append(leases, lease)
		}
		pass := func(d time.Duration) {
			time.Sleep(d)
			synctest.Wait()
		}
		lose := func(what string, n int, harm func(keyDir string) error) {
			pass(1500 * time.Millisecond)
			looks.Store(0)
			pass(500 * time.Millisecond)
			if looked := looks.Load(); looked != 1000 {
				t.Errorf("before %s, a round looks at %d lock files", what, looked)
			}
			awaitNextFileTime(t, top)
			for _, lease := range leases[:n] {
				must(t, harm(filepath.Join(dir, "keys", lease.Key())))
			}
			looks.Store(0)
			pass(500 * time.Millisecond)
			if looked := int(looks.Load()); looked < len(leases) {
				t.Errorf("after %s, a round looks at %d of %d lock files", what, looked, len(leases))
			}
			pass(500 * time.Millisecond)
			for i, lease := range leases {
				if cause := context.Cause(lease.Context()); errors.Is(cause, lockdir.ErrLost) != (i < n) {
					t.Fatalf("a second after %s, the context of key %s has the cause %v", what, lease.Key(), cause)
				}
			}
			for _, lease := range leases[:n] {
				if err := lease.Release(); !errors.Is(err, lockdir.ErrLost) {
					t.Fatalf("after %s, a release gives %v", what, err)
				}
			}
			leases = leases[n:]
		}
		lose("deleting lock files", harmed, func(keyDir string) error {
			return os.Remove(filepath.Join(keyDir, testproc.Entries(keyDir)[0]))
		})
		lose("renaming key directories", harmed, func(keyDir string) error { return os.Rename(keyDir, keyDir+" aside") })
		move := sync.OnceValue(func() error { return os.Rename(dir, dir+".old") })
		lose("moving the directory", len(leases), func(string) error { return move() })
	})
}

// awaitNextFileTime returns when the file system's clock has moved, as it would have in
// the seconds that pass at once in a bubble.
func awaitNextFileTime(t *testing.T, dir string) {
	now := func() time.Time {
		probe := filepath.Join(dir, "probe")
		must(t, os.WriteFile(probe, []byte{0}, 0o600))
		info, err := os.Stat(probe)
		must(t, err)
		return info.ModTime()
	}
	for start := now(); now().Equal(start); {
		runtime.Gosched()
	}
}
