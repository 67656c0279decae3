package load

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

func liveHeap() int {
	// Twice, to empty the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestDistinctKeysLeaveMemoryAndTheDirectorySmall(t *testing.T) {
	const mostGrowth = 32 << 10
	dir := t.TempDir()
	locks := open(t, dir)
	var heaps, entries []int
	afterAHundred := 0
	inParts(t, "a lease on a new key", size(600, 1_000_000), func(i int) {
		lease, err := locks.Acquire(t.Context(), "key-"+strconv.Itoa(i))
		must(t, err)
		must(t, lease.Release())
		if i == 99 {
			afterAHundred = len(testproc.Entries(dir))
		}
	}, func() {
		heaps, entries = append(heaps, liveHeap()), append(entries, len(testproc.Entries(dir)))
	})
	t.Logf("bytes of live heap: %v; entries in the directory: %v", heaps, entries)
	if slices.Max(heaps) > heaps[0]+mostGrowth || slices.Max(entries) > afterAHundred {
		t.Fatal("something piles up")
	}
}

func TestShortLivedProcessesLeaveTheDirectorySmall(t *testing.T) {
	const together, mostEntries = 3, 40
	dir, largest := t.TempDir(), 0
	inParts(t, "three processes come and go", size(10, 1000), func(i int) {
		// No key is used again, so only the sweeps can remove what they leave.
		ask := testproc.Ask{Key: "key-" + strconv.Itoa(i), Label: "needs a note"}
		var procs [together]*testproc.Proc
		for i := range procs {
			procs[i] = testproc.Start(t, testproc.Config{Dir: dir})
		}
		// One dies idle without a Close, one as a reader and one as a waiter.
		must(t, procs[0].Hold(testproc.Ask{Key: "idle-" + ask.Key}).Release())
		procs[1].Hold(testproc.Ask{Key: ask.Key, Label: ask.Label, Mode: "shared"})
		procs[2].Ask(ask)
		testproc.Eventually(t, "it waits", func() bool {
			st, err := procs[1].Status(ask.Key)
			must(t, err)
			return len(st.Waiters) == 1
		})
		for _, p := range slices.Backward(procs[:]) {
			p.Kill()
		}
		largest = max(largest, len(testproc.Entries(dir)))
	}, func() {
		if largest > mostEntries {
			t.Fatalf("%d entries, and now: %q", largest, testproc.Entries(dir))
		}
	})
	t.Logf("at most %d entries in the directory", largest)
}

func TestRecordsOfAbandonedWorkDoNotPileUp(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes thousands of keys to reach the bound")
	}
	dir := t.TempDir()
	locks := open(t, dir)
	// A sweep of a directory this large is left to chance, so this goes on until one has come.
	for i, keys := 0, 0; keys == i || i < 2*store.KeysWithRecords; {
		lease, err := locks.Acquire(t.Context(), "key-"+strconv.Itoa(i))
		must(t, err)
		must(t, lease.Abandon())
		i++
		keys++
		if i%500 == 0 {
			names, err := os.ReadDir(filepath.Join(dir, "keys"))
			must(t, err)
			keys = len(names)
		}
		if keys < min(i, store.KeysWithRecords) || keys > 100*store.KeysWithRecords {
			t.Fatalf("after %d were abandoned, %d keys are left", i, keys)
		}
	}
}
