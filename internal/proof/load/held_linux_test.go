package load

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// The full number is past ext4's limit of 65,000 links to one file.
func TestManyKeysAreHeldWithFewDescriptors(t *testing.T) {
	n, descriptors := size(600, 70_000), size(128, 1024)
	dir := t.TempDir()
	locks, rival := open(t, dir), testproc.Start(t, testproc.Config{Dir: dir})
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(descriptors), Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()

	leases, before := make([]*lockdir.Lease, n), liveHeap()
	inParts(t, "one more key is taken", n, func(i int) {
		var err error
		leases[i], err = locks.Acquire(t.Context(), "key-"+strconv.Itoa(i))
		must(t, err)
	}, func() {})
	inUse, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	records, err := os.ReadDir(filepath.Join(dir, "owners"))
	must(t, err)
	t.Logf("%d descriptors, %d owner records, %d bytes of heap a key", len(inUse), len(records), (liveHeap()-before)/n)
	if *full {
		t.Logf("holding them takes %.0f%% of a core", idleLoad(t, os.Getpid()))
	}

	for _, i := range []int{0, n / 2, n - 1} {
		if _, err := rival.Ask(testproc.Ask{Key: leases[i].Key(), Try: true}).Result(); !errors.Is(err, lockdir.ErrBusy) {
			t.Fatalf("a try of key %d: %v", i, err)
		}
	}
	if keys, err := locks.Keys(t.Context()); err != nil || len(keys) != n {
		t.Fatalf("%d keys are in use, want %d: %v", len(keys), n, err)
	}
	inParts(t, "one is released", n, func(i int) { must(t, leases[i].Release()) }, func() {})
	if left := testproc.Entries(dir); len(left) > 110 { // a hundred idle keys, and the directory's own
		t.Fatalf("%d entries are left", len(left))
	}
}

// idleLoad returns the share of one core, in per cent, that the processes use together
// in the next few seconds.
func idleLoad(t *testing.T, pids ...int) float64 {
	const span = 5 * time.Second
	used := func() (sum time.Duration) {
		for _, pid := range pids {
			var clock unix.Timespec
			must(t, unix.ClockGettime(int32(^pid<<3|2), &clock)) // as clock_getcpuclockid makes it
			sum += time.Duration(clock.Nano())
		}
		return sum
	}
	before := used()
	time.Sleep(span)
	return 100 * float64(used()-before) / float64(span)
}
