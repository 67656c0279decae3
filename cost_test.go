package lockdir_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/boot"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

func goroutinesCreated() uint64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// useOften makes grants on one key, in the given modes by turns. It returns their
// operations, and fails the test if they start goroutines or make an unusual operation.
func useOften(t *testing.T, c testproc.Config, grants int, modes ...lockdir.Option) *tally {
	locks := open(t, c.Dir, c.Options()...)
	must(t, hold(t, locks, "k", lockdir.Label("first")).Release()) // the first makes the directory
	operations, goroutines := countOperations(t, locks.Dir()), goroutinesCreated()
	for i := range grants {
		must(t, locks.Do(t.Context(), "k", func(context.Context, *lockdir.Lease) error { return nil }, modes[i%len(modes)]))
	}
	// The collector starts a few, however many grants there are.
	if n := int(goroutinesCreated() - goroutines); n > grants/5 {
		t.Errorf("%d grants started %d goroutines", grants, n)
	}
	usual := append([]seam.Op{seam.Link, seam.Draw, seam.List, seam.Stat, seam.Remove}, onMarks...)
	if boot.Hint() == "" {
		usual = append(usual, seam.Sync) // Reservations are short where the boot is unknown.
	}
	if others, n := operations.besides(usual...); n > 0 {
		t.Errorf("%d grants made the operations %v", grants, others)
	}
	return operations
}

func TestAnUncontendedLeaseMakesNoWatcherGoroutineOrSync(t *testing.T) {
	const grants = 500
	onDisk(t, func(t *testing.T, c testproc.Config) {
		synctest.Test(t, func(t *testing.T) { // The clock stands still, so no timer starts a goroutine.
			// A key whose mode keeps changing is never hot.
			operations := useOften(t, c, grants, lockdir.Exclusive(), lockdir.Shared())
			if counts, sum := operations.besides(onMarks...); counts[seam.Link] != grants || sum > 7*grants {
				t.Errorf("%d grants made the operations %v", grants, counts)
			}
		})
	})
}

func TestALeaseOnAHotKeyTakesATokenAndTwoStats(t *testing.T) {
	const grants, warmingUp = 500, 20
	for _, mode := range []lockdir.Option{lockdir.Exclusive(), lockdir.Shared()} {
		onDisk(t, func(t *testing.T, c testproc.Config) {
			synctest.Test(t, func(t *testing.T) { // The clock stands still, so one lock file serves throughout.
				counts, sum := useOften(t, c, grants, mode).besides(onMarks...)
				if counts[seam.Link] != 2 || sum > 3*grants+warmingUp {
					t.Errorf("%d grants made the operations %v", grants, counts)
				}
			})
		})
	}
}

var wholeCrowd = flag.Bool("crowd.whole", false, "run 10,000 goroutines under the race detector too")

// crowd is a kind of goroutine of which there are many on one key.
type crowd struct {
	name              string
	readers, labelled bool
}

var crowds = []crowd{{"writers", false, false}, {"readers", true, false}, {"labelled writers", false, true}, {"labelled readers", true, true}}

func (c crowd) options(member int) (opts []lockdir.Option) {
	if c.readers {
		opts = append(opts, lockdir.Shared())
	}
	if c.labelled {
		opts = append(opts, lockdir.Label(fmt.Sprint("member ", member)))
	}
	return opts
}

// gather has size goroutines wait for one key at once, and then take it: readers
// all together. It calls look while they all wait, and now and then after that.
func (c crowd) gather(t *testing.T, locks *lockdir.Locker, size int, look func()) {
	gate := hold(t, locks, "k", lockdir.Label("gate"))
	var members, inside sync.WaitGroup
	inside.Add(size)
	defer members.Wait()
	defer func() { must(t, gate.Release()) }()
	for i := range size {
		members.Go(func() {
			lease, err := locks.Acquire(t.Context(), "k", c.options(i)...)
			inside.Done()
			if c.readers {
				inside.Wait()
			}
			if i%(size/10) == 0 {
				look()
			}
			if err == nil {
				err = lease.Release()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	testproc.Eventually(t, "all wait", func() bool { return len(status(t, locks, "k").Waiters) == size })
	look()
}

func TestTenThousandGoroutinesNeedFewFilesThreadsAndOperations(t *testing.T) {
	const mostFiles, mostThreads, mostOperationsEach = 40, 100, 20
	size := 10_000
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) && !*wholeCrowd {
		size = 500 // the detector makes each goroutine many times dearer
	}
	if runtime.GOOS == "windows" {
		size = 100 // Wine runs out of descriptors
	}
	uncounted := onMarks
	if boot.Hint() == "" {
		uncounted = append([]seam.Op{seam.Sync}, onMarks...) // Those then come with time, and not with grants.
	}
	for _, c := range crowds {
		t.Run(c.name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
				threads := pprof.Lookup("threadcreate").Count()
				operations := countOperations(t, locks.Dir())
				c.gather(t, locks, size, func() {
					if dir := locks.Dir(); dir != "" && len(testproc.Entries(dir)) > mostFiles {
						t.Errorf("the directory has %d entries", len(testproc.Entries(dir)))
					}
				})
				if n := pprof.Lookup("threadcreate").Count() - threads; n > mostThreads {
					t.Errorf("they needed %d more threads", n)
				}
				if counts, sum := operations.besides(uncounted...); sum > mostOperationsEach*size {
					t.Errorf("%d goroutines needed the operations %v", size, counts)
				}
				wantKeys(t, locks)
			})
		})
	}
}

func TestGoroutinesNeverStarveAnotherProcess(t *testing.T) {
	t.Parallel()
	onDisk(t, func(t *testing.T, config testproc.Config) {
		locks, rival := open(t, config.Dir, config.Options()...), testproc.Start(t, config)
		for _, c := range crowds {
			if c.readers && config.Unordered {
				continue // with no queue, nothing holds back readers that overlap
			}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var members sync.WaitGroup
			var grants atomic.Int64
			for i := range 8 {
				members.Go(func() {
					var err error
					for err == nil {
						err = locks.Do(ctx, "k", func(context.Context, *lockdir.Lease) error {
							grants.Add(1)
							time.Sleep(time.Millisecond) // so that the key is all but never free
							return nil
						}, c.options(i)...)
					}
					if !errors.Is(err, context.Canceled) {
						t.Error(err)
					}
				})
			}
			for range 3 {
				from := grants.Load()
				testproc.Eventually(t, "the "+c.name+" take turns", func() bool { return grants.Load() > from+8 })
				must(t, rival.Hold(testproc.Ask{Key: "k"}).Release())
			}
			stop()
			members.Wait()
		}
	})
}
