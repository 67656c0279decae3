package locktest_test

import (
	"context"
	"errors"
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
			contains(t, output, "deadlock: Nesting/"+key+asker+` asks for "`+key+`"`, "which Nesting/"+key+" holds")
		}
	}
	contains(t, output, "deadlock: Nesting/upgraded/child asks")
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
	s := runSpy(t.Name()+"/upgradable", func(t testing.TB) { locktest.Lock(t, "db", lockdir.Upgradable()) })
	contains(t, s.errors, "deadlock", "the writer")
	if outer.Context().Err() != nil || writer.Returned() {
		t.Fatal("the outer lease ended with the inner one")
	}

	s = runSpy(t.Name()+"/outlived", func(t testing.TB) {
		inner := locktest.Lock(t, "db", lockdir.Shared())
		t.Logf("release: %v", outer.Release())
		<-inner.Context().Done()
		t.Logf("cause: %v", context.Cause(inner.Context()))
	})
	contains(t, s.logs, "release: <nil>", "cause: lease lost")
	contains(t, s.errors, "lease lost")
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

func TestVerifyOnALentLeaseLooks(t *testing.T) {
	locks, ctx := freshDir(t), t.Context()
	outer := runSpy("TestOuter", func(spy testing.TB) {
		locktest.Lock(spy, "db", lockdir.Shared())
		testproc.Local(t, open(t, locks.Dir())).Ask(testproc.Ask{Key: "db"})
		awaitWaiter(t, locks, "db")
		inner := runSpy("TestOuter/inner", func(spy testing.TB) {
			lent := locktest.Lock(spy, "db", lockdir.Shared())
			before := lent.Verify()
			_, err := locks.Break(ctx, "db")
			if after := lent.Verify(); before != nil || err != nil || !errors.Is(after, lockdir.ErrLost) || lent.Context().Err() == nil {
				t.Errorf("Verify gives %v before a break (%v), and %v after it", before, err, after)
			}
		})
		contains(t, inner.errors, "lease lost")
	})
	contains(t, outer.errors, "lease lost")
}
