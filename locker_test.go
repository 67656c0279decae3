package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	file, newer := filepath.Join(t.TempDir(), "file"), t.TempDir()
	must(t, errors.Join(os.WriteFile(file, nil, 0o600), os.WriteFile(filepath.Join(newer, "format"), []byte("99\n"), 0o600)))
	for _, c := range []struct {
		dir, says string
		opts      []lockdir.LockerOption
	}{
		{dir: "", says: "empty"},
		{dir: file, says: filepath.Base(file) + ": " + syscall.ENOTDIR.Error()},
		{dir: newer, says: "newer format 99"},
		{dir: t.TempDir(), says: "Unordered", opts: []lockdir.LockerOption{lockdir.Unordered(), lockdir.WritersFirst()}},
	} {
		_, err := lockdir.Open(c.dir, c.opts...)
		if e, ok := errors.AsType[*lockdir.Error](err); !ok || e.Op != "open" || !strings.Contains(e.Error(), c.says) {
			t.Errorf("opening %q gave the error %v, want one that says %q", c.dir, err, c.says)
		}
	}
}

func TestOpenDefaultTakesTheVariable(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LOCKDIR", dir)
	locks, err := lockdir.OpenDefault()
	must(t, err)
	defer func() { must(t, locks.Close()) }()
	hold(t, locks, "k")
	wantBusy(t, open(t, dir), "k")
}

func TestTheDefaultDirectoryIgnoresOtherVariables(t *testing.T) {
	// This is the user's real directory, so the key is one that nobody else has.
	key := fmt.Sprint(t.Name(), " ", os.Getpid())
	t.Setenv("LOCKDIR", "")
	first, err := lockdir.OpenDefault()
	must(t, err)
	defer func() { must(t, first.Close()) }()
	hold(t, first, key)

	elsewhere := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP", "HOME", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, elsewhere)
	}
	second, err := lockdir.OpenDefault()
	must(t, err)
	defer func() { must(t, second.Close()) }()
	wantBusy(t, second, key)
	if first.Dir() != second.Dir() {
		t.Errorf("the directory has moved from %s to %s", first.Dir(), second.Dir())
	}
}

func TestACallOverridesTheDefaultsOfAKey(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		ctx := bounded(t)
		key := locks.Key("report", lockdir.Shared(), lockdir.SkipIfBusy(), lockdir.Label("default"))
		if held, err := key.IsHeld(ctx); held || err != nil || key.Name() != "report" {
			t.Fatalf("the new handle for %q is held: %t, %v", key.Name(), held, err)
		}
		var writer *waiter
		must(t, key.Do(ctx, func(_ context.Context, lease *lockdir.Lease) error {
			if held, err := key.IsHeld(ctx); !held || err != nil || lease.Mode() != store.Shared {
				t.Errorf("the key is held: %t, %v, as %s", held, err, lease.Mode())
			}
			wantError(t, refusal(key.Acquire(ctx, lockdir.Exclusive())), lockdir.ErrBusy)
			writer = begin(ctx, t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
				return key.Acquire(ctx, lockdir.Exclusive(), lockdir.Wait(), lockdir.Label("mine"), onWait)
			})
			st, err := key.Status(ctx)
			wantLabels(t, st.Holders, "default")
			return err
		}))
		writer.granted()
		wantLabels(t, status(t, locks, "report").Holders, "mine")
		// The overrides have not stuck.
		wantError(t, key.Do(ctx, func(context.Context, *lockdir.Lease) error { return errMine }), lockdir.ErrBusy)
	})
}

func TestCancelWaitersFailsOnlyThoseWhoWait(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		base, reader := hold(t, locks, "k", lockdir.Upgradable()), hold(t, locks, "k", lockdir.Shared())
		for cause, want := range map[error]error{errMine: errMine, nil: context.Canceled, lockdir.ErrLost: lockdir.ErrLost} {
			waiters := []*waiter{
				queue(t, locks, "k"), queue(t, locks, "k"), queue(t, locks, "k", lockdir.WaitAtMost(testproc.Patience)),
				begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
					return base.Upgrade(ctx, onWait)
				}),
				begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
					return locks.AcquireAll(ctx, []string{"a", "k"}, onWait)
				}),
			}
			locks.CancelWaiters(cause)
			for _, w := range waiters {
				w.fails(want)
			}
			wantKeys(t, locks, "k")
		}
		later := queue(t, locks, "k")
		must(t, errors.Join(base.Release(), reader.Release()))
		later.granted()
	})
}

func TestCancelWaitersAndCloseSpareOtherLockers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locks := open(t, dir)
	lease, mine, other := hold(t, locks, "k"), queue(t, locks, "k"), queue(t, open(t, dir), "k")
	locks.CancelWaiters(errMine)
	mine.fails(errMine)
	must(t, errors.Join(locks.Close(), lease.Release()))
	other.granted()
}

func TestCloseFailsWaitersAndLaterCalls(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		ctx := bounded(t)
		lease := hold(t, locks, "k", lockdir.Upgradable())
		first, second := queue(t, locks, "k"), queue(t, locks, "k")
		must(t, errors.Join(locks.Close(), locks.Close()))
		locks.CancelWaiters(errMine) // which must not bring it back to life
		first.fails(lockdir.ErrClosed)
		second.fails(lockdir.ErrClosed)

		_, statusErr := locks.Status(ctx, "k")
		_, heldErr := locks.IsHeld(ctx, "k")
		_, keysErr := locks.Keys(ctx)
		_, breakErr := locks.Break(ctx, "k")
		_, pruneErr := locks.Prune(ctx)
		for _, err := range []error{refusal(locks.Acquire(ctx, "free")), refusal(lease.Upgrade(ctx)), statusErr, heldErr, keysErr, breakErr, pruneErr} {
			wantError(t, err, lockdir.ErrClosed)
		}
		must(t, errors.Join(lease.Context().Err(), lease.Release()))
	})
}

func TestLeasesOutliveCloseAndThenNothingIsLeft(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		locks, rival := open(t, c.Dir, c.Options()...), testproc.Start(t, c)
		must(t, hold(t, locks, "idle").Release())
		lease, waiting := hold(t, locks, "k", lockdir.Label("kept")), queue(t, locks, "k", lockdir.Label("fails"))
		must(t, locks.Close())
		waiting.fails(lockdir.ErrClosed)

		must(t, rival.Prune())
		_, err := rival.Ask(testproc.Ask{Key: "k", Try: true}).Result()
		wantError(t, err, lockdir.ErrBusy)
		must(t, errors.Join(rival.Close(), lease.Release()))
		wantEntries(t, c.Dir, bare...)
	})
}

func TestCloseUnderLoadLeavesNothing(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		for range 5 {
			locks, ctx := open(t, c.Dir, c.Options()...), bounded(t)
			var workers, busy sync.WaitGroup
			for i := range 6 {
				busy.Add(1)
				workers.Go(func() {
					started := sync.OnceFunc(busy.Done)
					defer started()
					var err error
					for err == nil {
						err = locks.Do(ctx, fmt.Sprint(i%3), func(context.Context, *lockdir.Lease) error { started(); return nil })
					}
					if !errors.Is(err, lockdir.ErrClosed) {
						t.Error(err)
					}
				})
			}
			busy.Wait()
			must(t, locks.Close())
			workers.Wait()
			left := testproc.Entries(c.Dir)
			if runtime.GOOS == "windows" {
				// Wine at times finds a key's directory still in use, and so leaves it for
				// the next sweep. It must be empty all the same.
				left = slices.DeleteFunc(left, func(entry string) bool { return path.Dir(entry) == "keys" })
			}
			if !slices.Equal(left, bare) {
				t.Fatalf("%s holds %q, want %q", c.Dir, left, bare)
			}
		}
	})
}

func TestClosingALockerLeavesYourOwnStoreOpen(t *testing.T) {
	t.Parallel()
	s, err := ticketqueue.Open(t.TempDir())
	must(t, err)
	defer func() { must(t, s.Close()) }()
	must(t, lockdir.New(s).Close())
	must(t, hold(t, lockdir.New(s), "k").Release())
}

func TestAReadOnlyLockerOnlyLooks(t *testing.T) {
	dir, ctx := t.TempDir(), bounded(t)
	lease := hold(t, open(t, dir), "k", lockdir.Label("holder"))
	operations := countOperations(t, filepath.Dir(open(t, dir).Dir()))
	locks := open(t, dir, lockdir.ReadOnly())
	wantLabels(t, status(t, locks, "k").Holders, "holder")
	wantKeys(t, locks, "k")
	_, breakErr := locks.Break(ctx, "k")
	_, pruneErr := locks.Prune(ctx)
	for _, err := range []error{refusal(locks.Acquire(ctx, "free")), refusal(locks.Acquire(ctx, "k", lockdir.SkipIfBusy())), breakErr, pruneErr} {
		wantError(t, err, lockdir.ErrReadOnly, lockfile.ErrReadOnly)
	}

	missing := open(t, filepath.Join(t.TempDir(), "missing"), lockdir.ReadOnly())
	wantKeys(t, missing)
	wantLabels(t, status(t, missing, "k").Holders)
	operations.wantNoWrites(t)
	must(t, lease.Verify())
}

func TestBothStoresShareADirectory(t *testing.T) {
	t.Parallel()
	dir, ctx := t.TempDir(), bounded(t)
	lockers := []*lockdir.Locker{open(t, dir), open(t, dir, lockdir.Unordered()), open(t, dir, lockdir.WritersFirst())}
	for i, locks := range lockers {
		other := lockers[(i+1)%len(lockers)]
		first, second := hold(t, locks, "k", lockdir.Shared()), hold(t, other, "k", lockdir.Shared())
		next := queue(t, other, "k")
		must(t, errors.Join(second.Release(), first.Release(), next.granted().Release()))
	}

	var mu sync.Mutex // only ever tried: a failure is an overlap
	var last lockdir.Token
	var workers sync.WaitGroup
	for i := range 6 {
		workers.Go(func() {
			for range 25 {
				if err := lockers[i%len(lockers)].Do(ctx, "k", func(_ context.Context, lease *lockdir.Lease) error {
					alone := mu.TryLock()
					if !alone {
						return errors.New("two leases overlap")
					}
					defer mu.Unlock()
					if lease.Token() <= last {
						return fmt.Errorf("the token %d follows %d", lease.Token(), last)
					}
					last = lease.Token()
					return lease.Verify()
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
}
