package locktest_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/locktest"
)

func nestingRole(t *testing.T) {
	type options = []lockdir.Option
	for name, c := range map[string]struct{ outer, inner options }{
		"exclusive":  {nil, nil},
		"reader":     {nil, options{lockdir.Shared()}},
		"writer":     {options{lockdir.Shared()}, nil},
		"upgradable": {options{lockdir.Upgradable()}, options{lockdir.Upgradable()}},
		"slot":       {options{lockdir.Slots(1)}, options{lockdir.Slots(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			ask := func(t *testing.T) { locktest.Lock(t, name, c.inner...) }
			locktest.Lock(t, name, c.outer...)
			t.Run("child", ask)
			t.Run("child", func(t *testing.T) {
				t.Parallel()
				t.Run("parallel", func(t *testing.T) { t.Parallel(); ask(t) })
			})
			ask(t)
		})
	}
	t.Run("upgraded", func(t *testing.T) {
		_, err := locktest.Lock(t, "upgraded", lockdir.Upgradable()).Upgrade(t.Context())
		must(t, err)
		t.Run("child", func(t *testing.T) { locktest.Lock(t, "upgraded", lockdir.Shared()) })
	})
}

func TestAskingForAnEnclosingTestsKeyFailsAtOnce(t *testing.T) {
	t.Parallel()
	output := finish(t, start(t, "Nesting", t.TempDir()), 1)
	for _, key := range []string{"exclusive", "reader", "writer", "upgradable", "slot"} {
		for _, asker := range []string{"", "/child", "/child#01/parallel"} {
			contains(t, output, "--- FAIL: Nesting/"+key+asker+" ")
		}
		refusal := regexp.MustCompile(`acquire "` + key + `".*: deadlock: the test itself, or one that encloses it, holds this key: .*Nesting/` + key + `"`)
		if n := len(refusal.FindAllString(output, -1)); n != 3 {
			t.Errorf("%d tests name the holder of %s, want 3:\n%s", n, key, output)
		}
	}
	contains(t, output, `acquire "upgraded" (shared): deadlock: `, "--- FAIL: Nesting/upgraded/child ")
	if strings.Contains(output, "waiting for") {
		t.Errorf("somebody waited:\n%s", output)
	}
}

func TestCompatibleModesNest(t *testing.T) {
	locks := freshDir(t)
	locktest.Lock(t, "db", lockdir.Shared())
	outer := locktest.Slot(t, "ports", 2)
	t.Run("child", func(t *testing.T) {
		locktest.Lock(t, "db", lockdir.Shared())
		locktest.Lock(t, "db", lockdir.Upgradable())
		if st := status(t, locks, "db"); len(st.Holders) != 3 {
			t.Errorf("the key is %v, want 3 holders", st)
		}
		if inner := locktest.Slot(t, "ports", 2); inner == outer {
			t.Errorf("both have slot %d", inner)
		}
	})
}

func TestAReaderInsideAReaderDoesNotQueueBehindAWriter(t *testing.T) {
	locks := freshDir(t)
	outer := locktest.Lock(t, "db", lockdir.Shared())
	writer := testproc.Local(t, open(t, locks.Dir())).Ask(testproc.Ask{Key: "db", Label: "the writer"})
	awaitWaiter(t, locks, "db")

	t.Run("reader", func(t *testing.T) { must(t, locktest.Lock(t, "db", lockdir.Shared()).Release()) })
	t.Run("upgradable", func(t *testing.T) { locktest.Lock(t, "db", lockdir.Upgradable()) })
	if outer.Context().Err() != nil || writer.Returned() {
		t.Fatal("the outer lease ended with the inner one")
	}

	t.Run("outlived", func(t *testing.T) {
		inner := locktest.Lock(t, "db", lockdir.Shared())
		must(t, errors.Join(outer.Release(), inner.Verify()))
		if st := status(t, locks, "db"); len(st.Holders) != 1 || len(st.Waiters) != 1 {
			t.Errorf("the key is %v, want the writer to wait for the inner reader", st)
		}
	})
	writer.Granted()
}

func TestTestsWithSimilarNamesWaitForEachOther(t *testing.T) {
	freshDir(t)
	for _, second := range []string{"users2", "users/1"} {
		t.Run("group", func(t *testing.T) {
			holding, waiting, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
			tell := sync.OnceFunc(func() { close(waiting) })
			go func() {
				defer close(ended)
				t.Run("users", func(t *testing.T) {
					locktest.Lock(t, "db")
					close(holding)
					<-waiting
				})
			}()
			<-holding
			t.Run(second, func(t *testing.T) {
				defer tell()
				locktest.Lock(t, "db", lockdir.OnWait(func(lockdir.Status) { tell() }))
			})
			<-ended
		})
	}
}

func TestVerifyOnANestedLeaseLooks(t *testing.T) {
	locks, ctx := freshDir(t), t.Context()
	outer := runSpy("TestOuter", func(spy testing.TB) {
		locktest.Lock(spy, "db", lockdir.Shared())
		testproc.Local(t, open(t, locks.Dir())).Ask(testproc.Ask{Key: "db"})
		awaitWaiter(t, locks, "db")
		inner := runSpy("TestOuter/inner", func(spy testing.TB) {
			nested := locktest.Lock(spy, "db", lockdir.Shared())
			before := nested.Verify()
			_, err := locks.Break(ctx, "db")
			if after := nested.Verify(); before != nil || err != nil || !errors.Is(after, lockdir.ErrLost) || nested.Context().Err() == nil {
				t.Errorf("Verify gives %v before a break (%v), and %v after it", before, err, after)
			}
		})
		contains(t, inner.errors, "lease lost")
	})
	contains(t, outer.errors, "lease lost")
}

// twoKeysRole locks $FIRST, and at a word $SECOND in a subtest.
func twoKeysRole(t *testing.T) {
	locktest.Lock(t, os.Getenv("FIRST"))
	testproc.Pause("holding")
	t.Run("inner", func(t *testing.T) { locktest.Lock(t, os.Getenv("SECOND")) })
}

func TestOfTwoPackagesWithKeysInOppositeOrdersOneFails(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, second := start(t, "TwoKeys", dir, "FIRST=a", "SECOND=b"), start(t, "TwoKeys", dir, "FIRST=b", "SECOND=a")
	first.Await("holding")
	second.Await("holding")
	first.Say("go")
	awaitWaiter(t, open(t, dir), "b")
	second.Say("go")
	contains(t, finish(t, second, 1), "deadlock: ", "TwoKeys/inner", `waits for "a" while it holds "b"`, `waits for "b" while it holds "a"`)
	finish(t, first, 0)
}

func TestASetUpThatWaitsForAUserOfItsFixtureIsInACycle(t *testing.T) {
	locks := freshDir(t)
	holding, settingUp := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(settingUp) })
	fixture := locktest.Fixture[int]{Name: "f", SetUp: func(ctx context.Context) (int, error) {
		return 1, locks.Do(ctx, "db", func(context.Context, *lockdir.Lease) error { return nil },
			lockdir.OnWait(func(lockdir.Status) { announce() }))
	}}
	later := startSpy("TestLater", func(t testing.TB) {
		locktest.Lock(t, "db")
		close(holding)
		<-settingUp
		fixture.Use(t)
	})
	<-holding
	runSpy("TestEarlier", func(t testing.TB) { fixture.Use(t) }).passed(t)
	contains(t, later.wait().errors, "deadlock: ", `while it holds "db"`, `while it holds "locktest:fixture/f"`)
}
