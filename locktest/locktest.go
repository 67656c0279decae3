// Package locktest lets tests share what there is only one of, such as a database
// or a port, across the packages of one "go test ./..." and with t.Parallel. Only
// the tests that conflict wait for each other.
//
//	func TestMigrate(t *testing.T) {
//		t.Parallel()
//		locktest.Lock(t, "myapp/db")
//		...
//	}
//
// [Lock] holds a key until the test ends, [Slot] deals out n things to any number
// of tests, and a [Fixture] is set up once for all its users.
//
// It needs no set-up. The locks are in the directory of [lockdir.OpenDefault]:
// $LOCKDIR, which must be absolute, or one that all of the user's projects share.
package locktest

import (
	"errors"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
)

// Lock waits for key, and holds it until t and its subtests have ended. It takes
// every option of [lockdir.Locker.Acquire]. The request is labelled with the
// package and the test, and a [lockdir.Label] is added to that.
//
// If it has to wait, it logs for whom. It stops the test with t.Fatal, naming who
// is in the way:
//   - shortly before the test's deadline;
//   - when [lockdir.SkipIfBusy] or [lockdir.WaitAtMost] gives up;
//   - at once, if it would wait for t itself or for a test that encloses t, or for an
//     enclosing "lockdir run";
//   - within seconds, if it closes a cycle of tests that wait for each other.
//
// A lease that was lost fails the test when it ends. Keys that start with
// "locktest:" are reserved.
//
// Call t.Parallel first, or the test keeps the key while it is paused. Tests that
// take several keys should take them in the same order.
func Lock(t testing.TB, key string, opts ...lockdir.Option) *lockdir.Lease {
	t.Helper()
	_, lease := lock(t, key, opts)
	return lease
}

func lock(t testing.TB, key string, opts []lockdir.Option) (*user, *lockdir.Lease) {
	t.Helper()
	if strings.HasPrefix(key, reserved) {
		t.Fatalf("locktest: key %q: keys that start with %q are reserved", key, reserved)
	}
	u := enterTest(t)
	lease, err := u.acquire(key, opts...)
	must(t, err)
	keep(t, u, lease)
	return u, lease
}

// Slot waits until fewer than n tests hold key, and returns an index from 0 to n-1
// that no other live holder has. Use it to choose one of n databases or ports.
//
// It is [Lock] with [lockdir.Slots], whatever mode opts name. A plain Lock on key
// therefore has all n to itself.
func Slot(t testing.TB, key string, n int, opts ...lockdir.Option) int {
	t.Helper()
	u, lease := lock(t, key, with(opts, lockdir.Slots(n)))
	for {
		index, err := lease.Slot()
		// It is busy while a holder that was broken still has the index.
		if !errors.Is(err, lockdir.ErrBusy) || u.late() {
			must(t, err)
			return index
		}
	}
}

// reserved starts the keys that this package takes for itself. Lock refuses it.
const reserved = "locktest:"

// keep holds lease until t ends.
func keep(t testing.TB, u *user, lease *lockdir.Lease) {
	t.Helper()
	forget := u.remember(lease)
	t.Cleanup(func() {
		t.Helper()
		forget()
		report(t, lease.Release())
	})
}

func explain(err error) string { return "locktest: " + strings.TrimPrefix(err.Error(), "lockdir: ") }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s", explain(err))
	}
}

func report(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("%s", explain(err))
	}
}
