package lockdir_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

var errMine = errors.New("the caller's own error")

// onDisk runs test on each store that has a directory.
func onDisk(t *testing.T, test func(t *testing.T, c testproc.Config)) {
	t.Run("ticketqueue", func(t *testing.T) { test(t, testproc.Config{Dir: t.TempDir()}) })
	t.Run("lockfile", func(t *testing.T) { test(t, testproc.Config{Dir: t.TempDir(), Unordered: true}) })
}

// everywhere runs test on a Locker of each store.
func everywhere(t *testing.T, test func(t *testing.T, locks *lockdir.Locker)) {
	t.Run("memory", func(t *testing.T) { test(t, lockdir.InMemory()) })
	onDisk(t, func(t *testing.T, c testproc.Config) { test(t, open(t, c.Dir, c.Options()...)) })
}

// bounded returns a context that only a hang ends.
func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testproc.Patience)
	t.Cleanup(cancel)
	return ctx
}

// receive returns the next value from c, and fails the test if it hangs.
func receive[T any](t testing.TB, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(testproc.Patience):
		t.Fatalf("never happened: %s", what)
	}
	return value
}

// hold returns a lease on a key that must be free. It ends with the test at the latest.
func hold(t testing.TB, locks *lockdir.Locker, key string, opts ...lockdir.Option) *lockdir.Lease {
	t.Helper()
	lease, err := locks.Acquire(t.Context(), key, append(opts, lockdir.SkipIfBusy())...)
	must(t, err)
	t.Cleanup(func() { _ = lease.Release() }) // a test that cares releases for itself
	return lease
}

// refusal returns the error of a request that must fail.
func refusal(lease *lockdir.Lease, err error) error {
	if err == nil {
		return errors.Join(errors.New("it was granted"), lease.Release())
	}
	return err
}

func wantBusy(t testing.TB, locks *lockdir.Locker, key string) {
	t.Helper()
	wantError(t, refusal(locks.Acquire(t.Context(), key, lockdir.SkipIfBusy())), lockdir.ErrBusy)
}

func wantError(t testing.TB, err error, wants ...error) {
	t.Helper()
	for _, want := range wants {
		if !errors.Is(err, want) {
			t.Fatalf("got the error %v, want one that matches %q", err, want)
		}
	}
}

func wantKeys(t testing.TB, locks *lockdir.Locker, want ...string) {
	t.Helper()
	keys, err := locks.Keys(t.Context())
	must(t, err)
	if !slices.Equal(keys, want) {
		t.Fatalf("the keys in use are %.60q, want %.60q", keys, want)
	}
}

func wantLabels(t testing.TB, parties []lockdir.Party, want ...string) {
	t.Helper()
	if got := labels(parties); !slices.Equal(got, want) {
		t.Fatalf("got the labels %.60q, want %.60q", got, want)
	}
}

func labels(parties []lockdir.Party) (texts []string) {
	for _, p := range parties {
		texts = append(texts, p.Label)
	}
	return texts
}

func status(t testing.TB, locks *lockdir.Locker, key string) lockdir.Status {
	t.Helper()
	st, err := locks.Status(t.Context(), key)
	must(t, err)
	return st
}

// waiter is a request in a goroutine of its own.
type waiter struct {
	t        testing.TB
	cancel   context.CancelFunc
	returned chan struct{}
	lease    *lockdir.Lease
	err      error
}

// queue makes a request on a busy key, and returns when it waits.
func queue(t testing.TB, locks *lockdir.Locker, key string, opts ...lockdir.Option) *waiter {
	t.Helper()
	return begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
		return locks.Acquire(ctx, key, append(opts, onWait)...)
	})
}

// begin is queue for any kind of request.
func begin(ctx context.Context, t testing.TB, ask func(context.Context, lockdir.Option) (*lockdir.Lease, error)) *waiter {
	t.Helper()
	ctx, cancel := context.WithCancel(ctx)
	w := &waiter{t: t, cancel: cancel, returned: make(chan struct{})}
	waits := make(chan bool, 1)
	var once sync.Once
	go func() {
		defer close(w.returned)
		w.lease, w.err = ask(ctx, lockdir.OnWait(func(lockdir.Status) { once.Do(func() { waits <- true }) }))
		once.Do(func() { waits <- false })
	}()
	t.Cleanup(func() {
		cancel()
		if lease, err := w.result(); err == nil {
			_ = lease.Release() // a test that cares releases for itself
		}
	})
	if !receive(t, "the request waits", waits) {
		t.Fatalf("the request did not wait, and returned the error %v", w.err)
	}
	return w
}

func (w *waiter) result() (*lockdir.Lease, error) {
	w.t.Helper()
	receive(w.t, "the request returns", w.returned)
	return w.lease, w.err
}

func (w *waiter) granted() *lockdir.Lease {
	w.t.Helper()
	lease, err := w.result()
	must(w.t, err)
	return lease
}

func (w *waiter) fails(wants ...error) {
	w.t.Helper()
	wantError(w.t, refusal(w.result()), wants...)
}

func wantEntries(t testing.TB, dir string, want ...string) {
	t.Helper()
	if got := testproc.Entries(dir); !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

// bare is what stays in a lock directory that nobody has open.
var bare = []string{"fence", "format", "keys", "marks", "owners"}

// only returns the one path that matches pattern under dir.
func only(t testing.TB, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %q (%v), want one path", pattern, paths, err)
	}
	return paths[0]
}

// intercept has before see each file operation under dir, until the test ends. The
// seam is the process's, so the test must not be parallel.
func intercept(t testing.TB, dir string, before func(op seam.Op, path string) error) {
	t.Cleanup(seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
		if !strings.HasPrefix(path, dir) {
			return nil
		}
		return before(op, path)
	}}))
}

// onMarks are the operations on the mapped marks file, which are no system calls.
var onMarks = []seam.Op{seam.Mark, seam.Unmark, seam.Finish, seam.Ring, seam.Want, seam.Peek}

// tally counts file operations by kind.
type tally struct {
	mu     sync.Mutex
	counts map[seam.Op]int
}

func countOperations(t testing.TB, dir string) *tally {
	c := &tally{counts: map[seam.Op]int{}}
	intercept(t, dir, func(op seam.Op, _ string) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.counts[op]++
		return nil
	})
	return c
}

// besides returns the counts of all but the given kinds, and their sum.
func (c *tally) besides(kinds ...seam.Op) (counts map[seam.Op]int, sum int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts = maps.Clone(c.counts)
	for _, op := range kinds {
		delete(counts, op)
	}
	for _, n := range counts {
		sum += n
	}
	return counts, sum
}

// wantNoWrites fails if anything but looking has been counted.
func (c *tally) wantNoWrites(t testing.TB) {
	t.Helper()
	if writes, n := c.besides(seam.Open, seam.Read, seam.List, seam.Stat, seam.Lock, seam.Watch, seam.Peek); n > 0 {
		t.Fatalf("looking made the operations %v", writes)
	}
	if _, n := c.besides(); n == 0 {
		t.Fatal("the seam saw nothing")
	}
}

func (w *waiter) hasReturned() bool {
	select {
	case <-w.returned:
		return true
	default:
		return false
	}
}
