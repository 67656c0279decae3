//go:build unix

package power

import (
	"testing"
	"testing/synctest"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/boot"
	"github.com/lockdir/lockdir/internal/testproc"
)

var keys = []string{"held", "passed", "read"}

// inBoot runs f with another boot ID, and with the clock at the year 2000.
func inBoot(t *testing.T, id string, f func(*testing.T)) {
	defer func(old func() string) { boot.Hint = old }(boot.Hint)
	boot.Hint = func() string { return id }
	synctest.Test(t, f)
}

// checkRecovery checks that every key is free at once, with a token above highest.
func checkRecovery(t *testing.T, dir string, highest lockdir.Token) {
	locks, err := lockdir.Open(dir)
	must(t, err)
	defer locks.Close() //nolint:errcheck // only after a failure
	for _, key := range keys {
		lease, err := locks.Acquire(t.Context(), key, lockdir.SkipIfBusy())
		must(t, err)
		must(t, lease.Release())
		if lease.Token() <= highest {
			t.Fatalf("token %d follows %d", lease.Token(), highest)
		}
	}
	must(t, locks.Close())
	testproc.PruneToNothing(t, dir)
}
