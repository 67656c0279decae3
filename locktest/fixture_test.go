package locktest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/locktest"
)

// reach tells the parent where a child is, and stalls there if $STALL says so.
func reach(step, value string) {
	line := "reached " + step + " " + value
	if strings.Contains(os.Getenv("STALL"), step) {
		testproc.Pause(line)
	} else {
		fmt.Println(line)
	}
}

// folder is a fixture that is a new directory in scratch, with a file once it is whole.
func folder(scratch string) locktest.Fixture[string] {
	return locktest.Fixture[string]{
		Name: "folder",
		SetUp: func(context.Context) (string, error) {
			dir, err := os.MkdirTemp(scratch, "")
			if err != nil {
				return "", err
			}
			reach("set-up", dir)
			return dir, os.WriteFile(filepath.Join(dir, "whole"), nil, 0o600)
		},
		TearDown: func(_ context.Context, dir string) error {
			_ = os.Remove(filepath.Join(dir, "whole")) // an earlier tear-down may have
			reach("tear-down", dir)
			return os.Remove(dir)
		},
	}
}

func fixtureRole(t *testing.T) {
	dir := folder(os.Getenv("SCRATCH")).Use(t)
	reach("use", dir)
	_, err := os.Stat(filepath.Join(dir, "whole"))
	must(t, err)
}

// site is a lock directory and a scratch directory for children that use folder.
type site struct {
	t              *testing.T
	locks, scratch string
}

func newSite(t *testing.T) site { return site{t, t.TempDir(), t.TempDir()} }

func (s site) user(stallAt string) *testproc.Dialogue {
	return start(s.t, "Fixture", s.locks, "SCRATCH="+s.scratch, "STALL="+stallAt)
}

func (s site) leaves(folders int) {
	s.t.Helper()
	if n, m := entries(s.t, s.scratch), records(s.t, s.locks); n != folders || m != 0 {
		s.t.Errorf("%d folders and %d records are left, want %d and 0", n, m, folders)
	}
}

func entries(t *testing.T, dir string) int {
	t.Helper()
	list, err := os.ReadDir(dir)
	must(t, err)
	return len(list)
}

func records(t *testing.T, lockDir string) int { return entries(t, filepath.Join(lockDir, "fixtures")) }

func TestAFixtureIsSetUpOnceAndTornDownByTheLast(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first := s.user("set-up use")
	dir := first.Await("reached set-up ")
	users := []*testproc.Dialogue{s.user("use"), s.user("use"), s.user("use")}
	for _, c := range users {
		c.Await("waiting for")
	}
	first.Say("finish the set-up")
	for _, c := range users {
		if got := c.Await("reached use "); got != dir {
			t.Errorf("a user got %s, want %s", got, dir)
		}
	}
	first.Say("leave")
	finish(t, first, 0)
	users[0].Kill()
	users[1].Say("leave")
	finish(t, users[1], 0)
	users[2].Say("leave")
	contains(t, finish(t, users[2], 0), "reached tear-down "+dir)
	s.leaves(0)
}

func TestAFixtureRecoversFromAKill(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"set-up", "use", "tear-down"} {
		t.Run(step, func(t *testing.T) {
			s := newSite(t)
			victim := s.user(step)
			old := victim.Await("reached " + step + " ")
			var next *testproc.Dialogue
			if step == "use" {
				victim.Kill()
				next = s.user("")
			} else {
				next = s.user("")
				next.Await("waiting for")
				victim.Kill()
			}
			if next.Await("reached use ") == old {
				t.Errorf("the next user got the old fixture")
			}
			output := finish(t, next, 0)
			if step == "set-up" {
				s.leaves(1) // it never had a value to tear down
				return
			}
			before, _, _ := strings.Cut(output, "reached set-up")
			contains(t, before, "left behind", "reached tear-down "+old)
			s.leaves(0)
		})
	}
}

func TestRunGivesUpOnAStuckSetUpAndNamesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	stuck := s.user("set-up")
	stuck.Await("reached set-up")
	output := finish(t, start(t, "Main", s.locks, "-test.timeout=200ms"), 1)
	contains(t, output, "gave up", "pid "+strconv.Itoa(stuck.Process.Pid), "locktest.Fixture")
}

// counter is a fixture whose value is the number of its set-up.
type counter struct {
	setUps, live       atomic.Int64
	setUpErr, tearDown error
}

func (c *counter) fixture(name string) locktest.Fixture[int64] {
	return locktest.Fixture[int64]{
		Name: name,
		SetUp: func(context.Context) (int64, error) {
			n := c.setUps.Add(1)
			if c.setUpErr == nil && !c.live.CompareAndSwap(0, n) {
				return 0, errors.New("set up twice")
			}
			return n, c.setUpErr
		},
		TearDown: func(context.Context, int64) error {
			c.live.Store(0)
			return c.tearDown
		},
	}
}

func TestUsersWhoComeAndGoAlwaysHaveTheLiveFixture(t *testing.T) {
	locks := freshDir(t)
	var c counter
	for range 8 {
		var spies []*spy
		for i := range 12 {
			spies = append(spies, startSpy("Test"+strconv.Itoa(i), func(t testing.TB) {
				n := c.fixture("count").Use(t)
				locktest.Lock(t, "count")
				if again, live := c.fixture("count").Use(t), c.live.Load(); again != n || live != n {
					t.Errorf("got %d and %d, while %d is live", n, again, live)
				}
			}))
		}
		for _, s := range spies {
			s.passed(t)
		}
		if c.live.Load() != 0 || records(t, locks.Dir()) != 0 {
			t.Fatal("the fixture outlived its users")
		}
	}
}

func TestAFailedStepFailsItsUserAndNotTheNext(t *testing.T) {
	locks := freshDir(t)
	c := counter{setUpErr: errors.New("no docker")}
	use := func(t testing.TB) { c.fixture("count").Use(t) }
	contains(t, runSpy("TestA", use).errors, `fixture "count": set-up: no docker`)

	contains(t, runSpy("TestB", func(t testing.TB) {
		locktest.Fixture[int]{Name: "count", SetUp: func(context.Context) (int, error) {
			t.Fatalf("fatal in set-up")
			return 0, nil
		}}.Use(t)
	}).errors, "fatal in set-up")

	c.setUpErr, c.tearDown = nil, errors.New("stuck")
	contains(t, runSpy("TestC", use).errors, `fixture "count": tear-down: stuck`)

	s := runSpy("TestD", func(t testing.TB) {
		use(t)
		c.tearDown = nil
	})
	s.passed(t)
	contains(t, s.logs, "left behind", "stuck")

	// As a kill while it is written, or power loss, leaves it.
	must(t, os.WriteFile(filepath.Join(locks.Dir(), "fixtures", "count"), nil, 0o600))
	runSpy("TestE", use).passed(t)
	if n := records(t, locks.Dir()); n != 0 {
		t.Errorf("%d records are left", n)
	}
}

func TestAValueThatCannotTravelIsTornDown(t *testing.T) {
	freshDir(t)
	made := make(chan int)
	s := runSpy("TestA", func(t testing.TB) {
		locktest.Fixture[chan int]{
			Name:     "channel",
			SetUp:    func(context.Context) (chan int, error) { return made, nil },
			TearDown: func(_ context.Context, c chan int) error { return fmt.Errorf("the same: %v", c == made) },
		}.Use(t)
	})
	contains(t, s.errors, "storing its value", "the same: true")
}

func TestABrokenUserFailsAndStillTearsDown(t *testing.T) {
	locks, ctx := freshDir(t), t.Context()
	var c counter
	var breakErr error
	s := runSpy("TestA", func(t testing.TB) {
		c.fixture("count").Use(t)
		keys, err := locks.Keys(ctx)
		breakErr = err
		for _, key := range keys {
			_, err := locks.Break(ctx, key)
			breakErr = errors.Join(breakErr, err)
		}
	})
	must(t, breakErr)
	contains(t, s.errors, "lease lost")
	if c.live.Load() != 0 {
		t.Error("the fixture was not torn down")
	}
}

func TestRunReturnsTheTestsCodeUnlessTheFixtureFails(t *testing.T) {
	freshDir(t)
	var c counter
	if code := c.fixture("count").Run(func(n int64) int { return int(6 + n) }); code != 7 || c.live.Load() != 0 {
		t.Errorf("code %d, and fixture %d is live", code, c.live.Load())
	}
	missing := filepath.Join(t.TempDir(), "missing")
	contains(t, finish(t, start(t, "Main", t.TempDir(), "SCRATCH="+missing), 1), `locktest: fixture "folder": set-up:`)
}

func TestAbandonedRecordsDoNotPileUp(t *testing.T) {
	locks := freshDir(t)
	var kept counter
	kept.fixture("in use").Use(t)
	for i := range 100 {
		c := counter{tearDown: errors.New("stuck")}
		runSpy("TestA", func(t testing.TB) { c.fixture(strconv.Itoa(i)).Use(t) })
	}
	if n := records(t, locks.Dir()); n > 66 {
		t.Errorf("%d records are left", n)
	}
	if n := kept.fixture("in use").Use(t); n != 1 {
		t.Errorf("the fixture in use was set up %d times", n)
	}
}
