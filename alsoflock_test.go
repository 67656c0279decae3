package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

func lockPath(t testing.TB) string { return filepath.Join(t.TempDir(), "old.lock") }

// tryOld tries the file as a program on gofrs/flock does.
func tryOld(t testing.TB, path string, shared bool) (old *flock.Flock, locked bool) {
	t.Helper()
	old = flock.New(path, flock.SetFlag(os.O_RDONLY))
	if _, err := os.Stat(path); err != nil {
		old = flock.New(path)
	}
	try := old.TryLock
	if shared {
		try = old.TryRLock
	}
	locked, err := try()
	must(t, err)
	t.Cleanup(func() { must(t, old.Unlock()) })
	return old, locked
}

func holdOld(t testing.TB, path string) *flock.Flock {
	t.Helper()
	old, locked := tryOld(t, path, false)
	if !locked {
		t.Fatal("the file is locked")
	}
	return old
}

func wantFileLocked(t testing.TB, path string) {
	t.Helper()
	if _, locked := tryOld(t, path, false); locked {
		t.Fatal("the file was free")
	}
}

// queueForFile makes a request on the free key "k", and returns when the file has refused it.
func queueForFile(t *testing.T, locks *lockdir.Locker, path string, opts ...lockdir.Option) *waiter {
	t.Helper()
	tries := make(chan struct{}, 2)
	defer seam.Install(seam.Hooks{Before: func(op seam.Op, at string) error {
		if op == seam.Lock && at == path && len(tries) < cap(tries) {
			tries <- struct{}{}
		}
		return nil
	}})()
	ctx, cancel := context.WithCancel(t.Context())
	w := &waiter{t: t, cancel: cancel, returned: make(chan struct{})}
	go func() {
		defer close(w.returned)
		w.lease, w.err = locks.Acquire(ctx, "k", append(opts, lockdir.AlsoFlock(path))...)
	}()
	receive(t, "a first try of the file", tries)
	receive(t, "a second try of the file", tries)
	return w
}

func wantFileBlamed(t testing.TB, err error, path string) {
	t.Helper()
	if want := fmt.Sprintf("the file %q is locked", path); !strings.Contains(fmt.Sprint(err), want) {
		t.Fatalf("got the error %v, want one that says: %s", err, want)
	}
}

func TestAlsoFlockAndGofrsExcludeEachOther(t *testing.T) {
	test := func(t *testing.T, locks *lockdir.Locker) {
		path := lockPath(t)
		modes := map[bool]lockdir.Option{false: lockdir.Exclusive(), true: lockdir.Shared()}
		for shared, mode := range modes {
			for oldShared := range modes {
				lease := hold(t, locks, "k", mode, lockdir.AlsoFlock(path))
				old, locked := tryOld(t, path, oldShared)
				if locked != (shared && oldShared) {
					t.Fatalf("shared %t, old shared %t: the old program's try gave %t", shared, oldShared, locked)
				}
				must(t, errors.Join(old.Unlock(), lease.Release()))
				_, err := os.Stat(path)
				must(t, err)

				old, _ = tryOld(t, path, oldShared)
				lease, err = locks.Acquire(t.Context(), "k", mode, lockdir.AlsoFlock(path), lockdir.SkipIfBusy())
				if shared && oldShared {
					must(t, err)
					must(t, lease.Release())
				} else {
					wantError(t, refusal(lease, err), lockdir.ErrBusy)
					wantFileBlamed(t, err, path)
				}
				wantKeys(t, locks)
				must(t, old.Unlock())
			}
		}
	}
	everywhere(t, test)
	t.Run("bare store", func(t *testing.T) {
		locks := lockdir.New(struct{ store.Store }{&store.Memory{}})
		path := lockPath(t)
		lease := hold(t, locks, "k", lockdir.AlsoFlock(path))
		wantFileLocked(t, path)
		must(t, lease.Release())
		holdOld(t, path)
	})
}

// playCounter adds 25 to a counter, under gofrs/flock or, given a lock directory, under lockdir.
func playCounter(args []string) error {
	path, counter, dir := args[0], args[1], args[2]
	increment := func(context.Context, *lockdir.Lease) error {
		text, err := os.ReadFile(counter)
		if err != nil {
			return err
		}
		n, err := strconv.Atoi(strings.TrimSpace(string(text)))
		time.Sleep(time.Millisecond) // A rival that is not kept out gets in here.
		return errors.Join(err, os.WriteFile(counter, []byte(strconv.Itoa(n+1)), 0o666))
	}
	step := func() error {
		old := flock.New(path)
		return errors.Join(old.Lock(), increment(context.Background(), nil), old.Unlock())
	}
	if dir != "" {
		locks, err := lockdir.Open(dir)
		if err != nil {
			return err
		}
		step = func() error { return locks.Do(context.Background(), "k", increment, lockdir.AlsoFlock(path)) }
	}
	testproc.Pause("ready")
	for range 25 {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func init() { testproc.Role("counter", playCounter) }

// countTo100 runs two processes on lockdir beside two that startOld starts.
func countTo100(t *testing.T, startOld func(path, counter string) *testproc.Dialogue) {
	path, dir := lockPath(t), t.TempDir()
	counter := filepath.Join(t.TempDir(), "counter")
	must(t, os.WriteFile(counter, []byte("0"), 0o666))
	var all []*testproc.Dialogue
	for range 2 {
		all = append(all, startOld(path, counter), testproc.Play(t, "counter", path, counter, dir))
	}
	for _, d := range all {
		d.Expect("ready")
	}
	for _, d := range all {
		d.Say("")
	}
	for _, d := range all {
		d.Succeed()
	}
	text, err := os.ReadFile(counter)
	must(t, err)
	if got := strings.TrimSpace(string(text)); got != "100" {
		t.Fatalf("100 increments counted %s", got)
	}
}

func TestIncrementsBesideGofrsAllCount(t *testing.T) {
	countTo100(t, func(path, counter string) *testproc.Dialogue { return testproc.Play(t, "counter", path, counter, "") })
}

func TestAWaitForTheFileCanBeEnded(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*lockdir.Locker, *waiter)
		want error
	}{
		"context":       {func(_ *lockdir.Locker, w *waiter) { w.cancel() }, context.Canceled},
		"CancelWaiters": {func(l *lockdir.Locker, _ *waiter) { l.CancelWaiters(errMine) }, errMine},
		"Close":         {func(l *lockdir.Locker, _ *waiter) { _ = l.Close() }, lockdir.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			path, dir := lockPath(t), t.TempDir()
			locks, old := open(t, dir), holdOld(t, path)
			locks.CancelWaiters(errors.New("this does not concern later requests"))
			w := queueForFile(t, locks, path)
			c.end(locks, w)
			w.fails(c.want)
			wantFileBlamed(t, w.err, path)
			must(t, old.Unlock())
			hold(t, open(t, dir), "k", lockdir.AlsoFlock(path))
		})
	}
}

func TestOneLimitCoversTheKeyAndTheFile(t *testing.T) {
	const limit = 300 * time.Millisecond
	path := lockPath(t)
	holdOld(t, path)
	synctest.Test(t, func(t *testing.T) {
		locks := lockdir.InMemory()
		first := hold(t, locks, "k")
		time.AfterFunc(limit/2, func() { _ = first.Release() })
		start := time.Now()
		err := refusal(locks.Acquire(t.Context(), "k", lockdir.AlsoFlock(path), lockdir.WaitAtMost(limit)))
		wantError(t, err, lockdir.ErrBusy)
		wantFileBlamed(t, err, path)
		if waited := time.Since(start); waited != limit {
			t.Fatalf("it waited %s on a fake clock, want %s", waited, limit)
		}
	})
}

func TestARequestBrokenWhileItWaitsForTheFileGetsANewerToken(t *testing.T) {
	onDisk(t, func(t *testing.T, c testproc.Config) {
		path, other := lockPath(t), open(t, c.Dir, c.Options()...)
		// The break and a rival's whole lease come just before the first try of the file.
		var rival lockdir.Token
		defer seam.Install(seam.Hooks{Before: func(op seam.Op, at string) error {
			if op == seam.Lock && at == path && rival == 0 {
				_, err := other.Break(t.Context(), "k")
				must(t, err)
				lease := hold(t, other, "k")
				rival = lease.Token()
				must(t, lease.Release())
			}
			return nil
		}})()
		lease, err := open(t, c.Dir, c.Options()...).Acquire(bounded(t), "k", lockdir.AlsoFlock(path))
		must(t, err)
		wantFileLocked(t, path)
		must(t, lease.Release())
		if rival == 0 || lease.Token() <= rival {
			t.Fatalf("it got the token %d after a rival's %d", lease.Token(), rival)
		}
	})
}

func TestALostLeaseKeepsItsFileUntilTheRelease(t *testing.T) {
	path, locks := lockPath(t), open(t, t.TempDir())
	lease := hold(t, locks, "k", lockdir.AlsoFlock(path))
	_, err := locks.Break(t.Context(), "k")
	must(t, err)
	wantError(t, lease.Verify(), lockdir.ErrLost)
	next := queueForFile(t, locks, path)
	wantError(t, lease.Release(), lockdir.ErrLost)
	must(t, next.granted().Release())
}

func TestTheFileIsFreeBeforeTheKeyIs(t *testing.T) {
	path, locks := lockPath(t), open(t, t.TempDir())
	lease := hold(t, locks, "k", lockdir.AlsoFlock(path))
	removals := 0
	defer seam.Install(seam.Hooks{Before: func(op seam.Op, _ string) error {
		if op == seam.Remove {
			removals++
			must(t, holdOld(t, path).Unlock())
		}
		return nil
	}})()
	must(t, lease.Release())
	if removals == 0 {
		t.Fatal("the release removed no lock file")
	}
}

func TestARequestUnderALeaseOnTheSameFileDoesNotHang(t *testing.T) {
	path, locks := lockPath(t), lockdir.InMemory()
	t.Chdir(filepath.Dir(path))
	again := lockdir.AlsoFlock(filepath.Base(path))
	outer := hold(t, locks, "outer", lockdir.Shared(), lockdir.AlsoFlock(path))
	between, err := locks.Acquire(outer.Context(), "between") // Its context outlasts the outer lease.
	must(t, err)
	defer func() { must(t, between.Release()) }()
	ctx, cancel := context.WithTimeout(between.Context(), testproc.Patience)
	defer cancel()
	nothing := func(context.Context, *lockdir.Lease) error { return nil }

	err = lockdir.InMemory().Do(ctx, "inner", nothing, again)
	wantError(t, err, lockdir.ErrDeadlock)
	if !strings.Contains(err.Error(), "old.lock") {
		t.Errorf("the error does not name the file: %v", err)
	}
	wantError(t, locks.Do(ctx, "inner", nothing, again, lockdir.SkipIfBusy()), lockdir.ErrBusy)
	must(t, locks.Do(ctx, "inner", nothing, again, lockdir.Shared()))
	must(t, locks.Do(ctx, "inner", nothing, lockdir.AlsoFlock("another.lock")))
	must(t, outer.Release())
	must(t, locks.Do(ctx, "inner", nothing, again))
}

func TestAlsoFlockRefusesWhatCannotWork(t *testing.T) {
	path, locks := lockPath(t), lockdir.InMemory()
	for _, opt := range []lockdir.Option{lockdir.Upgradable(), lockdir.Slots(2), lockdir.AlsoFlock(""), lockdir.AlsoFlock("a\x00")} {
		wantError(t, refusal(locks.Acquire(t.Context(), "k", lockdir.AlsoFlock(path), opt)), lockdir.ErrInvalid)
	}
	wantError(t, refusal(locks.Acquire(t.Context(), "k", lockdir.AlsoFlock(filepath.Join(path, "x")))), fs.ErrNotExist)
	wantKeys(t, locks)
	base := hold(t, locks, "k", lockdir.Upgradable())
	wantError(t, refusal(base.Upgrade(t.Context(), lockdir.AlsoFlock(path))), lockdir.ErrInvalid)
	must(t, base.Verify())
	wantEntries(t, filepath.Dir(path))
}

func TestAReadOnlyFileAndADirectoryCanBeLocked(t *testing.T) {
	path, locks := lockPath(t), lockdir.InMemory()
	must(t, os.WriteFile(path, []byte("kept"), 0o444))
	lease := hold(t, locks, "k", lockdir.AlsoFlock(path))
	wantFileLocked(t, path)
	must(t, lease.Release())
	if text, err := os.ReadFile(path); string(text) != "kept" {
		t.Fatalf("the file holds %q: %v", text, err)
	}

	dir := filepath.Dir(path)
	if runtime.GOOS == "windows" {
		wantError(t, refusal(locks.Acquire(t.Context(), "k", lockdir.AlsoFlock(dir))), errors.ErrUnsupported)
		return
	}
	hold(t, locks, "k", lockdir.AlsoFlock(dir))
	wantFileLocked(t, dir)
}
