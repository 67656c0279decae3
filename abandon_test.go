package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

// wantAbandoned checks what a reader of the key "k" is told, which clears nothing. An empty
// label stands for no record.
func wantAbandoned(t *testing.T, locks *lockdir.Locker, label string) lockdir.Party {
	t.Helper()
	lease, err := locks.Acquire(bounded(t), "k", lockdir.Shared())
	must(t, err)
	writer, found := lease.Abandoned()
	must(t, lease.Release())
	if found != (label != "") || writer.Label != label {
		t.Fatalf("Abandoned gives %v, %t, want the label %q", writer, found, label)
	}
	return writer
}

func TestEachWayToLeaveWorkUnfinishedIsReported(t *testing.T) {
	t.Parallel()
	label := lockdir.Label("writer")
	panics := func(t *testing.T, run func() error) {
		defer func() { wantError(t, recover().(error), errMine) }()
		must(t, run())
	}
	for name, leave := range map[string]func(*testing.T, *lockdir.Locker){
		"Abandon": func(t *testing.T, locks *lockdir.Locker) { must(t, hold(t, locks, "k", label).Abandon()) },
		"Abandon on a hot key": func(t *testing.T, locks *lockdir.Locker) {
			for range 5 {
				must(t, hold(t, locks, "k", label).Release())
			}
			must(t, hold(t, locks, "k", label).Abandon())
		},
		"Abandon before a goroutine that waits": func(t *testing.T, locks *lockdir.Locker) {
			lease, next := hold(t, locks, "k", label), queue(t, locks, "k", label)
			must(t, errors.Join(lease.Abandon(), next.granted().Release()))
		},
		"Abandon of several keys": func(t *testing.T, locks *lockdir.Locker) {
			lease, err := locks.AcquireAll(t.Context(), []string{"a", "k", "z"}, label)
			must(t, err)
			must(t, lease.Abandon())
		},
		"Break": func(t *testing.T, locks *lockdir.Locker) {
			lease := hold(t, locks, "k", label)
			breakKey(t, locks, "k")
			wantError(t, lease.Release(), lockdir.ErrLost)
		},
		"a panic": func(t *testing.T, locks *lockdir.Locker) {
			panics(t, func() error {
				return locks.Do(t.Context(), "k", func(context.Context, *lockdir.Lease) error { panic(errMine) }, label)
			})
		},
		"a panic while upgraded": func(t *testing.T, locks *lockdir.Locker) {
			panics(t, func() error {
				return locks.Do(t.Context(), "k", func(ctx context.Context, lease *lockdir.Lease) error {
					if _, err := lease.Upgrade(ctx); err != nil {
						return err
					}
					panic(errMine)
				}, lockdir.Upgradable(), label)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
				wantAbandoned(t, locks, "")
				leave(t, locks)
				if writer := wantAbandoned(t, locks, "writer"); writer.PID != os.Getpid() || !writer.Mode.Writes() {
					t.Errorf("the writer is %v", writer)
				}
				wantKeys(t, locks)
			})
		})
	}
}

func TestOnlyAWriterThatAskedAndSucceededClearsTheRecord(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		must(t, hold(t, locks, "k", lockdir.Label("first")).Abandon())
		repair := func(result error) error {
			return locks.Do(t.Context(), "k", func(_ context.Context, lease *lockdir.Lease) error {
				if _, found := lease.Abandoned(); !found {
					t.Error("the writer is not told")
				}
				return result
			})
		}
		must(t, hold(t, locks, "k").Release()) // It never asked.
		wantAbandoned(t, locks, "first")
		wantError(t, repair(errMine), errMine)
		wantAbandoned(t, locks, "first")

		broken := hold(t, locks, "k", lockdir.Label("second"))
		broken.Abandoned()
		breakKey(t, locks, "k")
		wantError(t, broken.Release(), lockdir.ErrLost)
		wantAbandoned(t, locks, "second")

		must(t, repair(nil))
		wantAbandoned(t, locks, "")
		if dir := locks.Dir(); dir != "" {
			must(t, locks.Close())
			wantEntries(t, dir, bare...)
		}
	})
}

func TestAWriterThatLostOneKeyIsReportedOnItsOthers(t *testing.T) {
	t.Parallel()
	loseOneKey := func(t *testing.T, locks, breaker *lockdir.Locker) error {
		lease, err := locks.AcquireAll(t.Context(), []string{"a", "k"}, lockdir.Label("writer"))
		must(t, err)
		breakKey(t, breaker, "a")
		receive(t, "the work is told to stop", lease.Context().Done())
		return lease.Release()
	}
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		wantError(t, loseOneKey(t, locks, locks), lockdir.ErrLost)
		wantAbandoned(t, locks, "writer")
	})
	t.Run("a store without records", func(t *testing.T) {
		s := &store.Memory{}
		err := loseOneKey(t, lockdir.New(bareStore{s}), lockdir.New(s))
		if !errors.Is(err, lockdir.ErrLost) || errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("the release gives %v, want only the loss", err)
		}
	})
}

func TestOnlyWritersLeaveRecords(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		for _, mode := range []lockdir.Option{lockdir.Shared(), lockdir.Upgradable(), lockdir.Slots(2)} {
			wantError(t, hold(t, locks, "k", mode).Abandon(), lockdir.ErrInvalid)
			hold(t, locks, "k", mode)
			breakKey(t, locks, "k")
			wantAbandoned(t, locks, "")
		}
	})
}

func TestAKilledWriterIsReportedAfterAPruneAndAKilledWaiterIsNot(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, c testproc.Config) {
		locks, reader, writer := open(t, c.Dir, c.Options()...), testproc.Start(t, c), testproc.Start(t, c)
		reader.Hold(testproc.Ask{Key: "k", Mode: "shared"})
		writer.SetTrap(testproc.Trap{Op: seam.Want, At: 1}) // It waits by then, with no claim.
		writer.Ask(testproc.Ask{Key: "k"})
		writer.AwaitTrap()
		writer.Kill()
		reader.Kill()
		wantAbandoned(t, locks, "")

		for _, prune := range []bool{false, true} {
			label, writer := fmt.Sprint("pruned: ", prune), testproc.Start(t, c)
			writer.Hold(testproc.Ask{Key: "k", Label: label})
			writer.Kill()
			if prune {
				_, err := locks.Prune(t.Context())
				must(t, err)
			}
			if dead := wantAbandoned(t, locks, label); dead.PID != writer.PID {
				t.Errorf("got %v, want process %d", dead, writer.PID)
			}
			only(t, c.Dir, "keys/k/*.abandoned") // The later record replaces the earlier.
		}
	})
}

func TestADeadWritersLockFileIsTheRecordWhereThatCannotBeRenamed(t *testing.T) {
	c := testproc.Config{Dir: t.TempDir()}
	locks, writer := open(t, c.Dir), testproc.Start(t, c)
	writer.Hold(testproc.Ask{Key: "k", Label: "writer"})
	writer.Kill()
	intercept(t, locks.Dir(), func(op seam.Op, path string) error {
		if op == seam.Rename && strings.HasSuffix(path, ".abandoned") {
			return syscall.ENOSPC
		}
		return nil
	})
	wantAbandoned(t, locks, "writer")
	lease := hold(t, locks, "k")
	lease.Abandoned()
	must(t, lease.Release())
	wantAbandoned(t, locks, "")
}

func TestPruneKeepsTheRecordsOfTheNewestKeys(t *testing.T) {
	t.Parallel()
	const extra = 3
	dir, owner := t.TempDir(), strings.Repeat("a", 26)
	locks := open(t, dir)
	for i := range store.KeysWithRecords + extra {
		key := filepath.Join(dir, "keys", fmt.Sprint("key-", i))
		must(t, os.MkdirAll(key, 0o700))
		must(t, os.WriteFile(filepath.Join(key, fmt.Sprintf("%019d.%s.exclusive.abandoned", i+1, owner)), nil, 0o600))
	}
	if pruned, err := locks.Prune(t.Context()); pruned.Keys != extra || err != nil {
		t.Fatalf("Prune gives %+v, %v", pruned, err)
	}
	for i, want := range map[int]bool{0: false, extra - 1: false, extra: true, store.KeysWithRecords: true} {
		if _, found := hold(t, locks, fmt.Sprint("key-", i)).Abandoned(); found != want {
			t.Errorf("key %d has a record: %t", i, found)
		}
	}
}

// bareStore hides every optional method of a store and its claims.
type bareStore struct{ store.Store }

func (s bareStore) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	claim, err := s.Store.Ask(ctx, req)
	return struct{ store.Claim }{claim}, err
}

func TestABareStoreSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	locks := lockdir.New(bareStore{&store.Memory{}})
	lease := hold(t, locks, "k")
	wantError(t, lease.SetLabel("new"), errors.ErrUnsupported)
	if writer, found := lease.Abandoned(); !found || !strings.Contains(writer.Label, "unsupported") {
		t.Errorf("Abandoned gives %v, %t", writer, found)
	}
	must(t, lease.Release())
	wantError(t, hold(t, locks, "k").Abandon(), errors.ErrUnsupported)
	if index, err := hold(t, locks, "k", lockdir.Slots(2)).Slot(); index != 0 || err != nil {
		t.Errorf("Slot gives %d, %v", index, err)
	}
}
