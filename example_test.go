package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/lockdir/lockdir"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Every process that opens the same directory takes turns on a key.
func Example() {
	dir, err := os.MkdirTemp("", "locks")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	locks, err := lockdir.Open(dir)
	check(err)
	defer func() { check(locks.Close()) }()

	check(locks.Do(context.Background(), "report", func(_ context.Context, lease *lockdir.Lease) error {
		fmt.Println("writing the", lease.Key())
		return nil
	}))
	// Output: writing the report
}

func ExampleInMemory() {
	locks := lockdir.InMemory()
	total := 0
	var workers sync.WaitGroup
	for range 100 {
		workers.Go(func() {
			check(locks.Do(context.Background(), "total", func(context.Context, *lockdir.Lease) error {
				total++
				return nil
			}))
		})
	}
	workers.Wait()
	fmt.Println(total)
	// Output: 100
}

func ExampleLocker_Acquire() {
	ctx, locks := context.Background(), lockdir.InMemory()
	first, err := locks.Acquire(ctx, "report")
	check(err)
	check(first.Release())

	second, err := locks.Acquire(ctx, "report")
	check(err)
	fmt.Println("newer token:", second.Token() > first.Token())
	check(second.Release())
	// Output: newer token: true
}

func ExampleLocker_AcquireAll() {
	ctx, locks := context.Background(), lockdir.InMemory()
	// A transfer the other way round cannot deadlock with this one.
	lease, err := locks.AcquireAll(ctx, []string{"account/savings", "account/current"})
	check(err)
	fmt.Println(locks.Keys(ctx))
	check(lease.Release())
	// Output: [account/current account/savings] <nil>
}

func ExampleLocker_Key() {
	ctx, locks := context.Background(), lockdir.InMemory()
	index := locks.Key("index", lockdir.Shared(), lockdir.SkipIfBusy())
	reader, err := index.Acquire(ctx)
	check(err)

	_, err = index.Acquire(ctx, lockdir.Exclusive())
	fmt.Println(reader.Mode(), "keeps out a writer:", errors.Is(err, lockdir.ErrBusy))
	check(reader.Release())
	// Output: shared keeps out a writer: true
}

func ExampleLocker_Status() {
	ctx, locks := context.Background(), lockdir.InMemory()
	lease, err := locks.Acquire(ctx, "database", lockdir.Shared(), lockdir.Label("nightly backup"))
	check(err)

	st, err := locks.Status(ctx, "database")
	check(err)
	for _, holder := range st.Holders {
		fmt.Printf("%s (%s)\n", holder.Label, holder.Mode)
	}
	check(lease.Release())
	// Output: nightly backup (shared)
}

func ExampleLocker_Watch() {
	ctx, locks := context.Background(), lockdir.InMemory()
	lease, err := locks.Acquire(ctx, "deploy", lockdir.Label("version 2"))
	check(err)

	for st, err := range locks.Watch(ctx, "deploy") {
		check(err)
		if st.Idle() {
			fmt.Println("finished")
			break
		}
		fmt.Println("deploying", st.Holders[0].Label)
		check(lease.Release())
	}
	// Output:
	// deploying version 2
	// finished
}

func ExampleLocker_Break() {
	ctx, locks := context.Background(), lockdir.InMemory()
	stuck, err := locks.Acquire(ctx, "report")
	check(err)

	_, err = locks.Break(ctx, "report")
	check(err)
	<-stuck.Context().Done()
	fmt.Println(context.Cause(stuck.Context()))
	fmt.Println(stuck.Release())
	// Output:
	// lease lost on "report"
	// lockdir: release "report": lease lost
}

func ExampleLease_Upgrade() {
	ctx, locks := context.Background(), lockdir.InMemory()
	reading, err := locks.Acquire(ctx, "cache", lockdir.Upgradable())
	check(err)

	// The entry is out of date. No writer can get in between the read and the write.
	writing, err := reading.Upgrade(ctx)
	check(err)
	fmt.Println("newer token:", writing.Token() > reading.Token())
	check(writing.Release())

	fmt.Println(locks.IsHeld(ctx, "cache"))
	check(reading.Release())
	// Output:
	// newer token: true
	// true <nil>
}

// A request that would wait for the caller's own lease fails instead of hanging.
func ExampleLease_Context() {
	locks := lockdir.InMemory()
	lease, err := locks.Acquire(context.Background(), "report")
	check(err)

	_, err = locks.Acquire(lease.Context(), "report")
	fmt.Println(err)
	check(lease.Release())
	// Output: lockdir: acquire "report": deadlock: the caller itself holds this key
}

func ExampleSlots() {
	ctx, locks := context.Background(), lockdir.InMemory()
	for job := range 3 {
		lease, err := locks.Acquire(ctx, "downloads", lockdir.Slots(2), lockdir.SkipIfBusy())
		if errors.Is(err, lockdir.ErrBusy) {
			fmt.Println("job", job, "is skipped")
			continue
		}
		check(err)
		defer func() { check(lease.Release()) }()
		fmt.Println("job", job, "runs")
	}
	// Output:
	// job 0 runs
	// job 1 runs
	// job 2 is skipped
}

func ExampleOnWait() {
	ctx, locks := context.Background(), lockdir.InMemory()
	backup, err := locks.Acquire(ctx, "database", lockdir.Label("the backup"))
	check(err)

	lease, err := locks.Acquire(ctx, "database", lockdir.OnWait(func(inTheWay lockdir.Status) {
		fmt.Println("waiting for", inTheWay.Holders[0].Label)
		check(backup.Release())
	}))
	check(err)
	fmt.Println("granted")
	check(lease.Release())
	// Output:
	// waiting for the backup
	// granted
}

func ExampleError() {
	ctx, locks := context.Background(), lockdir.InMemory()
	backup, err := locks.Acquire(ctx, "database", lockdir.Label("the backup"))
	check(err)

	_, err = locks.Acquire(ctx, "database", lockdir.WaitAtMost(10*time.Millisecond))
	if e, ok := errors.AsType[*lockdir.Error](err); ok {
		fmt.Printf("%s is %v with %s\n", e.Key, e.Err, e.InTheWay.Holders[0].Label)
	}
	check(backup.Release())
	// Output: database is busy with the backup
}

func ExampleLease_Abandoned() {
	ctx, locks := context.Background(), lockdir.InMemory()
	first, err := locks.Acquire(ctx, "index", lockdir.Label("the import"))
	check(err)
	check(first.Abandon()) // In a lock directory, a crash has the same effect.

	for range 2 {
		check(locks.Do(ctx, "index", func(_ context.Context, lease *lockdir.Lease) error {
			if writer, crashed := lease.Abandoned(); crashed {
				fmt.Println("repairing after", writer.Label)
			}
			fmt.Println("updating")
			return nil
		}))
	}
	// Output:
	// repairing after the import
	// updating
	// updating
}

func ExampleLease_Slot() {
	ctx, locks := context.Background(), lockdir.InMemory()
	ports := []int{8080, 8081}
	for range ports {
		lease, err := locks.Acquire(ctx, "ports", lockdir.Slots(len(ports)))
		check(err)
		defer func() { check(lease.Release()) }()
		index, err := lease.Slot()
		check(err)
		fmt.Println("using port", ports[index])
	}
	// Output:
	// using port 8080
	// using port 8081
}

func ExampleLease_SetLabel() {
	ctx, locks := context.Background(), lockdir.InMemory()
	lease, err := locks.Acquire(ctx, "daemon", lockdir.Label("starting"))
	check(err)
	check(lease.SetLabel("127.0.0.1:8080"))

	st, err := locks.Status(ctx, "daemon")
	check(err)
	fmt.Println("the daemon is at", st.Holders[0].Label)
	check(lease.Release())
	// Output: the daemon is at 127.0.0.1:8080
}
