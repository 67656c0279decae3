package lockfile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
)

// The store works without a Locker in front of it.
func Example() {
	dir, err := os.MkdirTemp("", "locks")
	if err != nil {
		log.Fatal(err)
	}
	s, err := lockfile.Open(dir)
	if err != nil {
		log.Fatal(err)
	}
	try := store.Request{Key: "report", Label: "the nightly run", Try: true}
	claim, err := store.Acquire(context.Background(), s, try)
	if err != nil {
		log.Fatal(err)
	}

	_, err = store.Acquire(context.Background(), s, try)
	if busy, ok := errors.AsType[*store.BusyError](err); ok {
		fmt.Println("held by", busy.InTheWay.Holders[0].Label)
	}

	if err := errors.Join(claim.Release(), s.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	// Output: held by the nightly run
}
