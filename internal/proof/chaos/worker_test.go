//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
)

// orders is what a worker process is told.
type orders struct {
	Arena, Dir string
	Worker     int
	Seed       uint64
	Workload   workload
}

// workload is what the workers do.
type workload string

const (
	mixed  workload = "mixed" // every request is a new throw of the dice
	bursts workload = "hot"   // one request again and again, and then a rest, so that keys grow hot
	pooled workload = "pool"  // all crowd into the pool
)

// The second needs escaping, and the third a note.
var keyNames = [allKeys]string{"a", "B/b", strings.Repeat("c", 200), "pool"}

// work is a worker process. It ends at the first thing that is wrong, and says what.
func work(o orders) {
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		check(errors.Join(errors.New("the driver has gone"), err))
	}()
	b, _, err := openBoard(o.Arena)
	check(err)
	counts := &tally{board: b, worker: o.Worker, files: map[string]*trail{}}
	seam.Install(seam.Hooks{Before: counts.before})
	// The stores and the orders share the directory.
	opts := [processes]lockdir.LockerOption{0: lockdir.Unordered(), 1: lockdir.Unordered(), 2: lockdir.WritersFirst()}
	locks, err := lockdir.Open(o.Dir, opts[o.Worker])
	check(err)
	var all sync.WaitGroup
	crowd, keys := uint64(goroutines), []int{0, 1, 2}
	if o.Workload == pooled {
		crowd, keys = poolGoroutines, []int{poolKey}
	}
	for i := range crowd {
		c := &contender{Rand: rand.New(rand.NewPCG(o.Seed, i)), board: b, orders: o, locks: locks}
		for _, key := range keys {
			c.judges[key], err = newJudge(o.Arena, b, o.Worker, key)
			check(err)
		}
		all.Go(func() {
			for active := &b.workers[o.Worker].active; !b.over.Load(); {
				active.Add(1) // before it reads paused, so that the driver cannot miss it
				paused := b.paused.Load()
				if !paused {
					c.act()
				}
				active.Add(-1)
				if paused {
					time.Sleep(time.Millisecond)
				}
			}
		})
	}
	all.Wait()
	check(locks.Close())
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// contender is one goroutine of a worker.
type contender struct {
	*rand.Rand
	*board
	orders orders
	locks  *lockdir.Locker
	judges [allKeys]*judge

	hasSpareKey bool // its request is also for a key that has no judge
}

func (c *contender) oneIn(n int) bool { return c.IntN(n) == 0 }

func (c *contender) moment() time.Duration {
	return time.Duration(c.Int64N(int64(2 * time.Millisecond)))
}

// act makes one request, or now and then another call.
func (c *contender) act() {
	switch {
	case c.oneIn(500):
		c.locks.CancelWaiters(nil)
	case c.oneIn(100):
		_, err := c.locks.Status(context.Background(), keyNames[c.IntN(allKeys)])
		check(err)
	case c.orders.Workload == bursts:
		c.burst()
	case c.orders.Workload == pooled && c.poolFull.Load() > 0 && c.oneIn(300):
		c.request(exclusive, poolKey)
	case c.orders.Workload == pooled:
		c.request(slotted, poolKey)
	case c.oneIn(10):
		c.request(c.anyKind(), c.Perm(hotKeys)...)
	default:
		c.request(c.anyKind(), c.IntN(hotKeys))
	}
}

func (c *contender) anyKind() kind { return kind(c.IntN(int(upgraded))) }

// burst rests for so long that a key has now no user, now one and now a few.
func (c *contender) burst() {
	time.Sleep(30 * c.moment())
	k, key := c.anyKind(), c.IntN(hotKeys)
	for range c.IntN(60) {
		c.request(k, key)
	}
}

func (c *contender) request(k kind, keys ...int) {
	mode := [...]lockdir.Option{lockdir.Exclusive(), lockdir.Shared(), lockdir.Upgradable(), lockdir.Slots(slotsOf(keys[0]))}[k]
	var names []string
	for _, key := range keys {
		names = append(names, keyNames[key])
	}
	c.hasSpareKey = c.oneIn(50)
	if c.hasSpareKey {
		names = append(names, "once-"+strconv.FormatUint(c.Uint64(), 36)) // for the sweeps to remove
	}
	lease := c.ask(func(ctx context.Context, opts ...lockdir.Option) (*lockdir.Lease, error) {
		return c.locks.AcquireAll(ctx, names, append(opts, mode)...)
	})
	c.use(lease, k, keys, func() {
		for k == upgradable && len(names) == 1 && c.oneIn(2) {
			c.use(c.ask(lease.Upgrade), upgraded, keys, func() {})
		}
	})
}

// ask makes a call that waits, tries, or gives up after a moment. It returns nil
// if that was not granted.
func (c *contender) ask(call func(context.Context, ...lockdir.Option) (*lockdir.Lease, error)) *lockdir.Lease {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var limit, label, observer lockdir.Option
	switch c.IntN(12) {
	case 0:
		limit = lockdir.SkipIfBusy()
	case 1:
		limit = lockdir.WaitAtMost(c.moment())
	case 2:
		defer time.AfterFunc(c.moment(), cancel).Stop()
	}
	if c.oneIn(10) {
		label = lockdir.Label("label " + strconv.Itoa(c.IntN(2)))
	}
	if c.oneIn(100) {
		observer = lockdir.OnWait(func(lockdir.Status) {})
	}
	lease, err := call(ctx, limit, label, observer)
	switch {
	case errors.Is(err, lockdir.ErrBusy) && limit != nil:
		c.busy.Add(1)
	case errors.Is(err, context.Canceled):
		c.cancelled.Add(1)
	default:
		check(err)
	}
	return lease
}

// use holds a lease, if there is one, before the judges of its keys.
func (c *contender) use(lease *lockdir.Lease, k kind, keys []int, meanwhile func()) {
	if lease == nil {
		return
	}
	for _, key := range slices.Sorted(slices.Values(keys)) {
		check(c.judges[key].enter(k, uint64(lease.Token())))
	}
	v := c.begin(lease, k, keys)
	c.grants.Add(1)
	c.byKind[k].Add(1)
	c.byWorker[c.orders.Worker].Add(1)
	switch {
	case keys[0] == poolKey:
		c.lingerInPool()
	case c.oneIn(20):
		time.Sleep(50 * time.Microsecond) // for a wrongly granted rival to run into it
	default:
		runtime.Gosched()
	}
	meanwhile()
	release := v.end()
	for _, key := range keys {
		check(c.judges[key].leave(k))
	}
	check(release())
}

// lingerInPool keeps a slot until the pool is next full, or for a while if it has been before.
func (c *contender) lingerInPool() {
	fills, limit := c.poolFull.Load(), time.Now().Add(100*time.Millisecond)
	for c.poolFull.Load() == fills && (fills == 0 || time.Now().Before(limit)) {
		time.Sleep(c.moment())
	}
	time.Sleep(5 * c.moment())
}
