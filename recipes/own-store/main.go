// Own-store puts a Locker on a store of its own, which store.go implements and
// store_test.go checks with the conformance suite.
//
//	own-store
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/lockdir/lockdir"
)

func main() {
	locks := lockdir.New(newTable())
	report := locks.Key("report")

	// The store knows nothing of Do, Upgrade or SkipIfBusy. The Locker adds them.
	err := report.Do(context.Background(), func(ctx context.Context, reading *lockdir.Lease) error {
		fmt.Println("reading with token", reading.Token())
		writing, err := reading.Upgrade(ctx)
		if err != nil {
			return err
		}
		fmt.Println("writing with token", writing.Token())
		_, err = report.Acquire(ctx, lockdir.Shared(), lockdir.SkipIfBusy())
		fmt.Println("another reader finds it busy:", errors.Is(err, lockdir.ErrBusy))
		return writing.Release()
	}, lockdir.Upgradable())
	if err != nil {
		log.Fatal(err)
	}
}
