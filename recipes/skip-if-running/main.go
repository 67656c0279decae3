// Skip-if-running is a job for cron. If the last run is still going, it says so and
// exits, so that slow runs do not pile up.
//
//	skip-if-running DIR & skip-if-running DIR
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/lockdir/lockdir"
)

var work = flag.Duration("work", 2*time.Second, "how long the backup takes")

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: skip-if-running [-work DURATION] DIR")
	}
	locks, err := lockdir.Open(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	// Do not ask IsHeld first: two runs could both hear "no".
	err = locks.Do(context.Background(), "backup", backUp, lockdir.SkipIfBusy(), lockdir.Label("nightly"))
	if busy, ok := errors.AsType[*lockdir.Error](err); ok && errors.Is(err, lockdir.ErrBusy) {
		fmt.Println("skipped:", busy.InTheWay)
		err = nil
	}
	if err := errors.Join(err, locks.Close()); err != nil {
		log.Fatal(err)
	}
}

func backUp(ctx context.Context, _ *lockdir.Lease) error {
	fmt.Println("backing up")
	select {
	case <-time.After(*work):
		fmt.Println("done")
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
