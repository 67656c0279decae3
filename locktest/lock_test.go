package locktest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/locktest"
	"github.com/lockdir/lockdir/store"
)

const thisPackage = "github.com/lockdir/lockdir/locktest"

func TestLockLastsUntilTheTestEndsAndNamesIt(t *testing.T) {
	locks := freshDir(t)
	for name, c := range map[string]struct {
		opts  []lockdir.Option
		mode  lockdir.Mode
		label string
	}{
		"exclusive":  {nil, store.Exclusive, ""},
		"shared":     {[]lockdir.Option{lockdir.Shared(), nil}, store.Shared, ""},
		"upgradable": {[]lockdir.Option{lockdir.Upgradable()}, store.Upgradable, ""},
		"labelled":   {[]lockdir.Option{lockdir.Label("mine"), lockdir.Slots(3)}, store.Slots(3), ": mine"},
	} {
		t.Run(name, func(t *testing.T) {
			locktest.Lock(t, "db", c.opts...)
			t.Cleanup(func() {
				want := thisPackage + "." + t.Name() + c.label
				if st := status(t, locks, "db"); len(st.Holders) != 1 || st.Holders[0].Label != want || st.Holders[0].Mode != c.mode {
					t.Errorf("the key is %v, want %q in mode %v", st, want, c.mode)
				}
			})
		})
		if st := status(t, locks, "db"); !st.Idle() {
			t.Errorf("after %s the key is %v", name, st)
		}
	}
}

func TestLockWorksInCleanupsAndWithHugeNames(t *testing.T) {
	locks := freshDir(t)
	key := strings.Repeat("k", store.MaxKey)
	runSpy(strings.Repeat("n", 2*store.MaxLabel), func(t testing.TB) { locktest.Slot(t, key, 1, lockdir.Label("x")) }).passed(t)
	t.Run("cleanup", func(t *testing.T) { t.Cleanup(func() { locktest.Lock(t, key) }) })
	if st := status(t, locks, key); !st.Idle() {
		t.Errorf("the key is %v", st)
	}
}

func TestParallelTestsTakeTurns(t *testing.T) {
	freshDir(t)
	var last lockdir.Token // the race detector watches it too
	var inside atomic.Int32
	for i := range 40 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			lease := locktest.Lock(t, "db")
			if n := inside.Add(1); n != 1 || lease.Token() <= last {
				t.Errorf("%d holders, and token %d after %d", n, lease.Token(), last)
			}
			last = lease.Token()
			t.Cleanup(func() { inside.Add(-1) })
		})
	}
}

func TestAWaitIsLoggedAndLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LOCKDIR", dir)
	holder := testproc.Start(t, testproc.Config{Dir: dir})
	held := holder.Hold(testproc.Ask{Key: "db", Label: "the migration"})
	before := goleak.IgnoreCurrent()

	told := make(chan struct{})
	s := startSpy("TestWaiter", func(t testing.TB) {
		tell := sync.OnceFunc(func() { close(told) })
		locktest.Lock(t, "db", lockdir.OnWait(func(lockdir.Status) { tell() }))
	})
	<-told
	must(t, held.Release())
	s.passed(t)
	contains(t, s.logs, `waiting for "db"`, "pid "+strconv.Itoa(holder.PID), "the migration", `got "db"`)

	goleak.VerifyNone(t, before)
	links, _ := filepath.Glob("/proc/self/fd/*") // none without /proc
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) || strings.Contains(target, "inotify") {
			t.Errorf("%s is still open", target)
		}
	}
}

func TestALimitOnTheWaitFailsWithTheHoldersName(t *testing.T) {
	freshDir(t)
	locktest.Lock(t, "db")
	for _, limit := range []lockdir.Option{lockdir.SkipIfBusy(), lockdir.WaitAtMost(1e6)} {
		s := runSpy("TestOther", func(t testing.TB) { locktest.Lock(t, "db", limit) })
		contains(t, s.errors, "busy", t.Name())
	}
}

func TestALostLeaseFailsTheTest(t *testing.T) {
	locks := freshDir(t)
	ctx := t.Context()
	s := runSpy("TestBroken", func(t testing.TB) {
		locktest.Lock(t, "db")
		if _, err := locks.Break(ctx, "db"); err != nil {
			t.Fatalf("%v", err)
		}
	})
	contains(t, s.errors, `"db"`, lockdir.ErrLost.Error())
}

func TestAKeyReleasedEarlyCanBeTakenAgain(t *testing.T) {
	freshDir(t)
	first := locktest.Lock(t, "db")
	must(t, first.Release())
	if second := locktest.Lock(t, "db"); second.Token() <= first.Token() {
		t.Errorf("token %d after %d", second.Token(), first.Token())
	}
}

func TestEachDirectoryHasItsOwnKeys(t *testing.T) {
	for range 2 {
		locks := freshDir(t)
		locktest.Lock(t, "db")
		if st := status(t, locks, "db"); len(st.Holders) != 1 {
			t.Errorf("the key is %v", st)
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	freshDir(t)
	for want, body := range map[string]func(testing.TB){
		"the key is empty":         func(t testing.TB) { locktest.Lock(t, "") },
		"are reserved":             func(t testing.TB) { locktest.Lock(t, "locktest:slot/0/db") },
		"slots must be at least 1": func(t testing.TB) { locktest.Slot(t, "db", 0) },
		"negative":                 func(t testing.TB) { locktest.Lock(t, "db", lockdir.WaitAtMost(-1)) },
		"the label has":            func(t testing.TB) { locktest.Lock(t, "db", lockdir.Label(strings.Repeat("x", 5000))) },
		"a Name and a SetUp":       func(t testing.TB) { locktest.Fixture[int]{Name: "db"}.Use(t) },
	} {
		contains(t, runSpy("TestBad", body).errors, want)
	}
	t.Setenv("LOCKDIR", ".locks")
	contains(t, runSpy("TestBad", func(t testing.TB) { locktest.Lock(t, "db") }).errors, "must be absolute")
}

// hurried is a test with a deadline that nothing enforces, so that a slow machine
// cannot miss it.
type hurried struct {
	testing.TB
	deadline time.Time
}

func (h hurried) Deadline() (time.Time, bool) { return h.deadline, true }

func TestWaitersGiveUpAtTheDeadlineWithTheHoldersName(t *testing.T) {
	locks := freshDir(t)
	holder := testproc.Start(t, testproc.Config{Dir: locks.Dir()})
	holder.Hold(testproc.Ask{Key: "db", Label: "the hog"})
	deadline := time.Now().Add(200 * time.Millisecond)
	lock := func(key string) *spy {
		return runSpy("TestLate", func(t testing.TB) { locktest.Lock(hurried{t, deadline}, key) })
	}
	for range 3 {
		contains(t, lock("db").errors, `gave up on "db"`, "-timeout", "pid "+strconv.Itoa(holder.PID), "the hog")
	}
	lock("free").passed(t)
	locktest.Lock(t, "mine")
	contains(t, lock("mine").errors, t.Name(), "paused in t.Parallel")
}

// A set-up's context shows when waiting ends.
func deadlineRole(t *testing.T) {
	locktest.Fixture[int]{Name: "clock", SetUp: func(ctx context.Context) (int, error) {
		cutoff, _ := ctx.Deadline()
		deadline, _ := t.Deadline()
		fmt.Println("time to spare:", deadline.Sub(cutoff))
		return 0, nil
	}}.Use(t)
}

func TestWaitingEndsBeforeTheRealDeadline(t *testing.T) {
	t.Parallel()
	contains(t, finish(t, start(t, "Deadline", t.TempDir()), 0), "time to spare: 5s")
}

func BenchmarkLock(b *testing.B) {
	freshDir(b)
	each := func(b *testing.B) {
		for b.Loop() {
			runSpy("TestQuick", func(t testing.TB) { locktest.Lock(t, "db") })
		}
	}
	b.Run("alone", each)
	locktest.Lock(b, "other")
	b.Run("beside another user", each)
}

func TestOnlyARequestThatWaitsSaysSo(t *testing.T) {
	freshDir(t)
	locktest.Lock(t, "db")
	s := runSpy("TestOther", func(t testing.TB) { locktest.Lock(t, "db", lockdir.SkipIfBusy()) })
	contains(t, s.errors, `locktest: acquire "db": busy`)
	if s.logs != "" {
		t.Errorf("it logged %q", s.logs)
	}
	s = runSpy("TestOther", func(t testing.TB) { locktest.Lock(t, "db", lockdir.WaitAtMost(time.Millisecond)) })
	contains(t, s.logs, "waiting for")
}
