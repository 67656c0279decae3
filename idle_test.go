package lockdir_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

var hot = testproc.Ask{Key: "k", Label: "hot"}

// leaveIdle starts a process that keeps an idle lock file on the key "k".
func leaveIdle(t *testing.T, c testproc.Config) (owner *testproc.Proc, lockFile string) {
	t.Helper()
	owner = testproc.Start(t, c)
	owner.LeaveIdle(hot)
	return owner, only(t, c.Dir, "keys/k/*.lock")
}

func wantHeld(t *testing.T, locks *lockdir.Locker, want bool) {
	t.Helper()
	held, err := locks.IsHeld(t.Context(), "k")
	must(t, err)
	if held != want {
		t.Fatalf("the key is held: %t, want %t", held, want)
	}
}

func wantAbove(t *testing.T, token, earlier lockdir.Token) {
	t.Helper()
	if token <= earlier {
		t.Fatalf("the token %d follows %d", token, earlier)
	}
}

func TestAnIdleLockFileIsNoHolder(t *testing.T) {
	t.Parallel()
	for state, bringAbout := range map[string]func(*testproc.Proc){
		"running": func(*testproc.Proc) {},
		"frozen":  (*testproc.Proc).Freeze,
		"dead":    (*testproc.Proc).Kill,
	} {
		t.Run(state, func(t *testing.T) {
			onDisk(t, func(t *testing.T, c testproc.Config) {
				owner, lockFile := leaveIdle(t, c)
				bringAbout(owner)
				locks := open(t, c.Dir, c.Options()...)
				for _, onlooker := range []*lockdir.Locker{open(t, c.Dir, lockdir.ReadOnly()), locks} {
					if st := status(t, onlooker, "k"); !st.Idle() {
						t.Fatalf("the key is %v", st)
					}
					wantHeld(t, onlooker, false)
					wantKeys(t, onlooker)
				}
				evicted, err := locks.Break(t.Context(), "k")
				must(t, err)
				wantLabels(t, evicted)
				only(t, c.Dir, "keys/k/*.lock")

				lease := hold(t, locks, "k", lockdir.Label("rival"))
				wantLabels(t, status(t, open(t, c.Dir), "k").Holders, "rival")
				must(t, lease.Release())
				_, err = locks.Prune(t.Context())
				must(t, err)
				if _, err := fsx.Stat(lockFile); fsx.IsGone(err) != (state == "dead") {
					t.Fatalf("after a prune, looking for the idle file gives %v", err)
				}
			})
		})
	}
}

func TestAResumedLockFileIsAHolder(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		owner, lockFile := leaveIdle(t, c)
		locks := open(t, c.Dir, c.Options()...)
		held := owner.Hold(hot)
		if now := only(t, c.Dir, "keys/k/*.lock"); now != lockFile {
			t.Fatalf("the lease rests on %s, and not on the idle %s", now, lockFile)
		}
		wantLabels(t, status(t, locks, "k").Holders, "hot")
		wantHeld(t, locks, true)
		wantKeys(t, locks, "k")
		wantBusy(t, locks, "k")

		// The file's time never ends here, so the release alone has to let the waiter in.
		waiting := queue(t, locks, "k")
		must(t, held.Release())
		wantAbove(t, waiting.granted().Token(), held.Granted())
		_, err := owner.Ask(testproc.Ask{Key: "k", Label: "hot", Try: true}).Result()
		wantError(t, err, lockdir.ErrBusy)
	})
}

func TestAnIdleLockFileGoesByItself(t *testing.T) {
	onDisk(t, func(t *testing.T, c testproc.Config) {
		locks := open(t, c.Dir, c.Options()...)
		operations := countOperations(t, locks.Dir())
		testproc.Eventually(t, "the key grows hot", func() bool {
			for range 3 {
				must(t, hold(t, locks, "k").Release())
			}
			counts, _ := operations.besides()
			return counts[seam.Mark] > 0
		})
		testproc.Eventually(t, "the file goes", func() bool { return len(testproc.Entries(filepath.Join(c.Dir, "keys", "k"))) == 0 })
	})
}

func TestWatchSeesAnIdleLockFileBecomeAHoldersAndIdleAgain(t *testing.T) {
	t.Parallel()
	c := testproc.Config{Dir: t.TempDir()}
	owner, lockFile := leaveIdle(t, c)
	until := follow(bounded(t), t, open(t, c.Dir, lockdir.ReadOnly()))
	must(t, until())
	var changing sync.WaitGroup
	defer changing.Wait()
	var held *testproc.Request
	// Each change is made while the watch is asleep, or on its way to sleep.
	changing.Go(func() { held = owner.Ask(hot) })
	must(t, until("hot"))
	changing.Wait()
	changing.Go(func() {
		if err := held.Release(); err != nil {
			t.Error(err)
		}
	})
	must(t, until())
	changing.Wait()
	if now := only(t, c.Dir, "keys/k/*.lock"); now != lockFile {
		t.Fatalf("the lock file is %s, and was %s", now, lockFile)
	}
}

func TestAReleaseOnAHotKeyReportsALoss(t *testing.T) {
	t.Parallel()
	for name, takeAway := range map[string]func(rival *lockdir.Locker, lockFile string) error{
		"deleted": func(_ *lockdir.Locker, lockFile string) error { return fsx.Remove(lockFile) },
		"broken": func(rival *lockdir.Locker, _ string) error {
			_, err := rival.Break(t.Context(), "k")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			onDisk(t, func(t *testing.T, c testproc.Config) {
				owner, lockFile := leaveIdle(t, c)
				held := owner.Hold(hot)
				must(t, takeAway(open(t, c.Dir), lockFile))
				wantError(t, held.Release(), lockdir.ErrLost)
				wantAbove(t, owner.Hold(hot).Granted(), held.Granted())
				wantBusy(t, open(t, c.Dir), "k")
			})
		})
	}
}

func TestAnIdleLockFileThatWasDeletedIsNotResumed(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		owner, lockFile := leaveIdle(t, c)
		must(t, fsx.Remove(lockFile))
		held := owner.Hold(hot)
		wantBusy(t, open(t, c.Dir), "k")
		must(t, held.Release())
	})
}

func TestOldKeyDirectoriesAreRemovedInTheBackground(t *testing.T) {
	const keptKeys, trimmedKeys = 100, 50
	locks := open(t, t.TempDir())
	keys := filepath.Join(locks.Dir(), "keys")
	lease := hold(t, locks, "held")

	// The request that finds the room full removes the oldest directory, which is the held
	// key's. It must not wait for the next.
	reached, goOn := make(chan struct{}), make(chan struct{})
	letGo := sync.OnceFunc(func() { close(goOn) })
	defer letGo()
	intercept(t, keys, func(op seam.Op, path string) error {
		if op == seam.Rmdir && filepath.Base(path) == "0" {
			close(reached)
			<-goOn
		}
		return nil
	})
	for i := range keptKeys {
		must(t, hold(t, locks, strconv.Itoa(i)).Release())
	}
	receive(t, "the trimming starts", reached)
	letGo()

	testproc.Eventually(t, "half have gone", func() bool {
		left, err := os.ReadDir(keys)
		must(t, err)
		return len(left) == trimmedKeys+1
	})
	if left := testproc.Entries(keys); !slices.Contains(left, strconv.Itoa(keptKeys-1)) || slices.Contains(left, "0") {
		t.Errorf("these are left: %q", left)
	}
	must(t, lease.Release())
	must(t, locks.Close())
	wantEntries(t, locks.Dir(), bare...)
}
