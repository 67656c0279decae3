package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

func init() {
	// It holds one key, and at a word asks for another under that.
	testproc.Role("two keys", func(args []string) error {
		locks, err := lockdir.Open(args[0])
		if err != nil {
			return err
		}
		err = locks.Do(context.Background(), args[1], func(ctx context.Context, _ *lockdir.Lease) error {
			testproc.Pause("holding")
			return locks.Do(ctx, args[2], func(context.Context, *lockdir.Lease) error { return nil })
		})
		return errors.Join(err, locks.Close())
	})
}

// queueUnder is queue for a request with a context.
func queueUnder(ctx context.Context, t testing.TB, locks *lockdir.Locker, key string, opts ...lockdir.Option) *waiter {
	t.Helper()
	return begin(ctx, t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
		return locks.Acquire(ctx, key, append(opts, onWait)...)
	})
}

func notices(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "owners", "*.waits"))
	return paths
}

func TestOfTwoProcessesWithKeysInOppositeOrdersTheLaterFails(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locks := open(t, dir, lockdir.ReadOnly())
	first, second := testproc.Play(t, "two keys", dir, "a", "b"), testproc.Play(t, "two keys", dir, "b", "a")
	first.Await("holding")
	second.Await("holding")
	first.Say("go")
	testproc.Eventually(t, "the first waits", func() bool { return len(status(t, locks, "b").Waiters) == 1 })
	second.Say("go")

	second.Match(fmt.Sprintf(`acquire "a": deadlock: pid %d \(.*\) waits for "a" while it holds "b"; `+
		`pid %d \(.*\) waits for "b" while it holds "a"`, second.Process.Pid, first.Process.Pid))
	first.Succeed()
	second.Wait()
	if left := notices(dir); len(left) > 0 {
		t.Errorf("they left %q", left)
	}
}

func TestTheNoticeOfAKilledWaiterIsSwept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locks := open(t, dir)
	holder := hold(t, locks, "b")
	child := testproc.Play(t, "two keys", dir, "a", "b")
	child.Say("go")
	testproc.Eventually(t, "it publishes its wait", func() bool { return len(notices(dir)) == 1 })
	_, err := locks.Prune(t.Context())
	must(t, err)
	only(t, dir, "owners/*.waits")

	child.Kill()
	must(t, errors.Join(holder.Release(), locks.Close()))
	_, err = open(t, dir).Prune(t.Context())
	must(t, err)
	wantEntries(t, filepath.Join(dir, "owners"))
}

func TestACycleIsFoundInADirectoryWithinALockerAndBetweenTwo(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		t.Parallel()
		one, other := open(t, c.Dir, c.Options()...), open(t, c.Dir, c.Options()...)
		const awkward = "b\n\xff \"x\""
		a, b := hold(t, one, "a"), hold(t, one, awkward, lockdir.Label("line\nbreak"))
		x, y := hold(t, one, "x"), hold(t, other, "y\n\xff")
		first, second := queueUnder(a.Context(), t, one, awkward), queueUnder(x.Context(), t, one, y.Key())
		within, between := queueUnder(b.Context(), t, one, "a"), queueUnder(y.Context(), t, other, "x")
		within.fails(lockdir.ErrDeadlock)
		between.fails(lockdir.ErrDeadlock)
		must(t, errors.Join(b.Release(), y.Release()))
		first.granted()
		second.granted()
	})
}

func TestTheEarlierKeysOfAcquireAllAreInACycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := lockdir.InMemory()
		b := hold(t, locks, "b")
		both := begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
			return locks.AcquireAll(ctx, []string{"a", "b"}, onWait)
		})
		wantError(t, refusal(locks.Acquire(b.Context(), "a")), lockdir.ErrDeadlock)
		must(t, b.Release())
		both.granted()
	})
}

func TestThoseWhoOnlyWaitForACycleAreSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := lockdir.InMemory()
		a, b := hold(t, locks, "a"), hold(t, locks, "b")
		first := queueUnder(a.Context(), t, locks, "b")
		ahead := queueUnder(hold(t, locks, "x").Context(), t, locks, "a")
		victim := queueUnder(b.Context(), t, locks, "a")
		behind := queueUnder(hold(t, locks, "y").Context(), t, locks, "a")
		victim.fails(lockdir.ErrDeadlock)
		if n := strings.Count(victim.err.Error(), " waits for "); n != 2 {
			t.Errorf("the cycle has %d members: %v", n, victim.err)
		}
		time.Sleep(time.Minute)
		must(t, b.Release())
		must(t, errors.Join(first.granted().Release(), a.Release()))
		must(t, ahead.granted().Release())
		behind.granted()
	})
}

func TestNoCycleIsMadeOfAWaitThatEndsByItselfOrIsUnderNothing(t *testing.T) {
	type shape func(*testing.T, context.Context) context.Context
	limited := func(t *testing.T, ctx context.Context) context.Context {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		t.Cleanup(cancel)
		return ctx
	}
	for name, shape := range map[string]shape{
		"deadline":      limited,
		"under nothing": func(t *testing.T, _ context.Context) context.Context { return t.Context() },
		"detached":      func(_ *testing.T, ctx context.Context) context.Context { return context.WithoutCancel(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				locks := lockdir.InMemory()
				a, b := hold(t, locks, "a"), hold(t, locks, "b")
				first, second := queueUnder(a.Context(), t, locks, "b"), queueUnder(shape(t, b.Context()), t, locks, "a")
				time.Sleep(time.Minute)
				must(t, b.Release())
				first.granted()
				must(t, a.Release())
				if name == "deadline" {
					second.fails(lockdir.ErrReleased) // Its context ended with b.
				} else {
					second.granted()
				}
			})
		})
	}
}

func TestADetachedContextWaitsForItsFormerLease(t *testing.T) {
	t.Parallel()
	locks := lockdir.InMemory()
	outer := hold(t, locks, "k")
	detached, cancel := context.WithTimeout(context.WithoutCancel(outer.Context()), testproc.Patience)
	defer cancel()
	between, err := locks.Acquire(detached, "other")
	must(t, err)
	direct, indirect := queueUnder(detached, t, locks, "k"), queueUnder(between.Context(), t, locks, "k")
	must(t, outer.Release())
	must(t, direct.granted().Release())
	indirect.granted()
	must(t, between.Release())
}

func TestANestedRequestPassesTheWriterThatWaitsForItsOuterLease(t *testing.T) {
	t.Parallel()
	shared, upgradable, slots := lockdir.Shared(), lockdir.Upgradable(), lockdir.Slots(2)
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		for _, modes := range [][2]lockdir.Option{{shared, shared}, {shared, upgradable}, {upgradable, shared}, {slots, slots}} {
			outer := hold(t, locks, "k", modes[0])
			writer := queue(t, locks, "k")
			for _, wait := range []lockdir.Option{lockdir.SkipIfBusy(), lockdir.WaitAtMost(testproc.Patience)} {
				inner, err := locks.Acquire(outer.Context(), "k", modes[1], lockdir.Label("inner"), wait)
				must(t, err)
				must(t, inner.Release())
			}
			must(t, outer.Release())
			must(t, writer.granted().Release())
		}
	})
}

func TestANestedRequestThatHasToWaitIsServedFirst(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		outer, other := hold(t, locks, "k", lockdir.Slots(2)), hold(t, locks, "k", lockdir.Slots(2))
		writer := queue(t, locks, "k")
		inner := queueUnder(outer.Context(), t, locks, "k", lockdir.Slots(2))
		must(t, other.Release())
		must(t, errors.Join(inner.granted().Release(), outer.Release()))
		writer.granted()
	})
}

func TestAReaderInsideAReaderPassesAWaitingUpgradeAndKeepsItWaiting(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		outer, base := hold(t, locks, "k", lockdir.Shared()), hold(t, locks, "k", lockdir.Upgradable())
		upgrade := begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
			return base.Upgrade(ctx, onWait)
		})
		var inners []*lockdir.Lease
		for _, wait := range []lockdir.Option{lockdir.SkipIfBusy(), lockdir.WaitAtMost(testproc.Patience)} {
			inner, err := locks.Acquire(outer.Context(), "k", lockdir.Shared(), lockdir.Label("inner"), wait)
			must(t, err)
			inners = append(inners, inner)
		}
		must(t, outer.Release())
		st := status(t, locks, "k")
		wantLabels(t, st.Holders, "", "inner", "inner")
		if len(st.Waiters) != 1 || st.Waiters[0].Mode != lockdir.ModeUpgrade {
			t.Fatalf("the key is %v, want only the upgrade to wait", st)
		}
		must(t, errors.Join(inners[0].Release(), inners[1].Release()))
		if token := upgrade.granted().Token(); token <= inners[1].Token() {
			t.Errorf("the upgrade's token %d follows %d", token, inners[1].Token())
		}
	})
}

func TestAReaderThatCannotRestOnItsOuterLeaseFailsBehindAnUpgrade(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locks, other := open(t, dir), open(t, dir)
	outer, base := hold(t, locks, "k", lockdir.Shared()), hold(t, locks, "k", lockdir.Upgradable())
	upgrade := begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
		return base.Upgrade(ctx, onWait)
	})
	inner := queueUnder(outer.Context(), t, other, "k", lockdir.Shared())
	inner.fails(lockdir.ErrDeadlock)
	if !strings.Contains(inner.err.Error(), `waits for "k" ahead in the queue`) {
		t.Errorf("the error does not name the upgrade: %v", inner.err)
	}
	must(t, outer.Release())
	upgrade.granted()
}
