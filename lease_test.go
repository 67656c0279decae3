package lockdir_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

func wantEnd(t *testing.T, lease *lockdir.Lease, cause error) {
	t.Helper()
	receive(t, "the lease's context ends", lease.Context().Done())
	wantError(t, context.Cause(lease.Context()), cause)
	wantError(t, lease.Verify(), cause)
}

func breakKey(t *testing.T, locks *lockdir.Locker, key string) {
	t.Helper()
	_, err := locks.Break(t.Context(), key)
	must(t, err)
}

func TestALeaseContextHasTheValuesButNotTheEndOfItsRequest(t *testing.T) {
	t.Parallel()
	type name struct{}
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), name{}, "value"), testproc.Patience)
		lease, err := locks.Acquire(ctx, "k")
		cancel()
		must(t, err)
		during := lease.Context()
		if _, limited := during.Deadline(); limited || during.Err() != nil || during.Value(name{}) != "value" {
			t.Errorf("the lease's context is %v, with the error %v", during, during.Err())
		}
		must(t, lease.Release())
		wantError(t, context.Cause(during), lockdir.ErrReleased)

		late := hold(t, locks, "k") // its context is first asked for after the release
		must(t, late.Release())
		wantEnd(t, late, lockdir.ErrReleased)
	})
}

func TestADowngradeEndsOnlyTheContextOfTheUpgrade(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		base := hold(t, locks, "k", lockdir.Upgradable(), lockdir.Label("cache"))
		first, err := base.Upgrade(base.Context())
		must(t, err)
		wantLabels(t, status(t, locks, "k").Holders, "cache")
		must(t, first.Release())
		wantEnd(t, first, lockdir.ErrReleased)

		second, err := base.Upgrade(base.Context())
		must(t, err)
		breakKey(t, locks, "k")
		for _, lease := range []*lockdir.Lease{second, base} {
			wantEnd(t, lease, lockdir.ErrLost)
			wantError(t, lease.Release(), lockdir.ErrLost)
		}
	})
}

func TestConcurrentReleasesAgree(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		for range 20 {
			base := hold(t, locks, "k", lockdir.Upgradable())
			var all sync.WaitGroup
			for range 2 {
				all.Go(func() {
					lease, err := base.Upgrade(t.Context())
					if err == nil {
						err = lease.Release()
					}
					if err != nil && !errors.Is(err, lockdir.ErrUpgrade) {
						t.Error(err)
					}
				})
				all.Go(func() {
					if err := base.Release(); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			wantKeys(t, locks)
		}
	})
}

func TestALeaseIsLostWithItsLockFile(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(*testing.T, *lockdir.Lease){
		"by its context": func(t *testing.T, lease *lockdir.Lease) { wantEnd(t, lease, lockdir.ErrLost) },
		"by Verify":      func(t *testing.T, lease *lockdir.Lease) { wantError(t, lease.Verify(), lockdir.ErrLost) },
		"by Release":     func(*testing.T, *lockdir.Lease) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			locks := open(t, dir)
			lease, err := locks.AcquireAll(t.Context(), []string{"b", "a", "c"})
			must(t, err)
			next := queue(t, locks, "b")
			must(t, fsx.Remove(only(t, dir, "keys/b/*.lock"))) // under Wine, os.Remove leaves an open file in place
			notice(t, lease)
			wantError(t, lease.Release(), lockdir.ErrLost)
			wantError(t, lease.Release(), lockdir.ErrLost)
			if token := next.granted().Token(); token <= lease.Token() {
				t.Errorf("the token %d follows %d", token, lease.Token())
			}
			wantKeys(t, locks, "b")
		})
	}
}

func TestLossOfAnOuterLeaseEndsANestedWait(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		outer, _ := hold(t, locks, "outer"), hold(t, locks, "inner")
		nested := begin(outer.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
			return locks.Acquire(ctx, "inner", onWait)
		})
		breakKey(t, locks, "outer")
		nested.fails(context.Canceled, lockdir.ErrLost)
	})
}

func TestLossOfAnOuterLeaseSparesAnUpgradableOne(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		outer, base, _ := hold(t, locks, "outer"), hold(t, locks, "k", lockdir.Upgradable()), hold(t, locks, "k", lockdir.Shared())
		upgrade := begin(outer.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
			return base.Upgrade(ctx, onWait)
		})
		breakKey(t, locks, "outer")
		upgrade.fails(context.Canceled, lockdir.ErrLost)
		must(t, errors.Join(base.Context().Err(), base.Release()))
	})
}

func TestADeadlockIsSeenThroughEveryEnclosingLease(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		nest := func(outer *lockdir.Lease, key string, opts ...lockdir.Option) *lockdir.Lease {
			lease, err := locks.Acquire(outer.Context(), key, opts...)
			must(t, err)
			t.Cleanup(func() { must(t, lease.Release()) })
			return lease
		}
		first := hold(t, locks, "x")
		base := nest(nest(nest(first, "slots", lockdir.Slots(2)), "slots", lockdir.Slots(2)), "u", lockdir.Upgradable())
		inner := nest(base, "u", lockdir.Shared())
		ctx, cancel := context.WithTimeout(inner.Context(), testproc.Patience)
		defer cancel()
		for _, err := range []error{
			refusal(locks.Acquire(ctx, "x", lockdir.Shared())),
			refusal(locks.AcquireAll(ctx, []string{"free", "x"})),
			refusal(locks.Acquire(ctx, "slots", lockdir.Slots(2))),
			refusal(locks.Acquire(ctx, "u", lockdir.Upgradable())),
			refusal(base.Upgrade(ctx)), // it would wait for the caller's own reader
		} {
			wantError(t, err, lockdir.ErrDeadlock)
		}
		// A lease that has ended is in nobody's way.
		must(t, first.Release())
		nest(inner, "x")
	})
}

func TestADeadlockIsSeenAcrossLockersOnTheSameLocks(t *testing.T) {
	t.Parallel()
	dir, memory := t.TempDir(), &store.Memory{}
	for _, lockers := range [][3]*lockdir.Locker{
		{open(t, dir), open(t, dir, lockdir.Unordered()), open(t, t.TempDir())},
		{lockdir.New(memory), lockdir.New(memory), lockdir.InMemory()},
	} {
		first, same, unrelated := lockers[0], lockers[1], lockers[2]
		must(t, first.Do(bounded(t), "k", func(ctx context.Context, _ *lockdir.Lease) error {
			wantError(t, refusal(same.Acquire(ctx, "k")), lockdir.ErrDeadlock)
			return unrelated.Do(ctx, "k", func(context.Context, *lockdir.Lease) error { return nil })
		}))
	}
}

func TestAFailedTokenDrawFreesTheKey(t *testing.T) {
	onDisk(t, func(t *testing.T, c testproc.Config) {
		locks, ctx := open(t, c.Dir, c.Options()...), bounded(t)
		holder, base := hold(t, locks, "held"), hold(t, locks, "u", lockdir.Upgradable())
		first, second := queue(t, locks, "held"), queue(t, locks, "held")
		var failing atomic.Bool
		failing.Store(true)
		intercept(t, locks.Dir(), func(op seam.Op, _ string) error {
			if op == seam.Draw && failing.Load() {
				return errMine
			}
			return nil
		})
		for _, err := range []error{
			refusal(locks.Acquire(ctx, "free", lockdir.Label("note"))),
			refusal(locks.Acquire(ctx, "free", lockdir.SkipIfBusy())),
			refusal(locks.AcquireAll(ctx, []string{"a", "b"})),
			refusal(locks.Acquire(ctx, "u", lockdir.Shared())),
			refusal(base.Upgrade(ctx)),
		} {
			wantError(t, err, errMine)
			if errors.Is(err, lockdir.ErrBusy) {
				t.Errorf("the error %q says busy", err)
			}
		}
		must(t, holder.Release())
		first.fails(errMine)
		second.fails(errMine)
		only(t, c.Dir, "keys/*/*") // the upgradable lease's

		failing.Store(false)
		hold(t, open(t, c.Dir), "free")
		hold(t, locks, "held")
	})
}

func TestAGrantThatRacesACancelIsHandedBack(t *testing.T) {
	onDisk(t, func(t *testing.T, c testproc.Config) {
		locks := open(t, c.Dir, c.Options()...)
		must(t, hold(t, locks, "k").Release())
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		// At the last step before the grant, when the store no longer looks at ctx.
		intercept(t, locks.Dir(), func(op seam.Op, _ string) error {
			if op == seam.Draw {
				cancel(errMine)
			}
			return nil
		})
		wantError(t, refusal(locks.Acquire(ctx, "k")), context.Canceled, errMine)
		wantKeys(t, locks)
	})
}

func TestDoReportsAFailedReleaseBesideTheErrorOfTheTask(t *testing.T) {
	locks, errDisk := open(t, t.TempDir()), errors.New("the disk has failed")
	var failing atomic.Bool
	intercept(t, locks.Dir(), func(op seam.Op, _ string) error {
		if op == seam.Remove && failing.Load() {
			failing.Store(false)
			return errDisk
		}
		return nil
	})
	wantError(t, locks.Do(t.Context(), "k", func(context.Context, *lockdir.Lease) error {
		failing.Store(true)
		return errMine
	}), errMine, errDisk)
	// The key frees itself.
	must(t, locks.Do(bounded(t), "k", func(context.Context, *lockdir.Lease) error { return nil }))
	wantError(t, locks.Do(t.Context(), "k", nil), lockdir.ErrInvalid)
}

func TestALeaseInMemoryCannotBeInherited(t *testing.T) {
	t.Parallel()
	_, err := hold(t, lockdir.InMemory(), "k").Inheritable()
	wantError(t, err, errors.ErrUnsupported)
}
