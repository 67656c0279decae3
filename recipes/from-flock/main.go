// From-flock moves a program from gofrs/flock to lockdir while old copies still run.
// With -old it is the release that knows only DIR/counter.lock. The new release takes a
// key, and that file too, so no increment is lost:
//
//	from-flock -old DIR & from-flock DIR; wait; cat DIR/counter
//
// Once no old copy can start again, a third release drops AlsoFlock. It can run beside
// the second, since both take the key.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/lockdir/lockdir"
)

var (
	old   = flag.Bool("old", false, "be the old release")
	times = flag.Int("times", 50, "how many increments to make")
)

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: from-flock [-old] [-times N] DIR")
	}
	count := newRelease
	if *old {
		count = oldRelease
	}
	if err := count(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func oldRelease(dir string) error {
	lock := flock.New(filepath.Join(dir, "counter.lock"))
	for range *times {
		if err := lock.Lock(); err != nil {
			return err
		}
		if err := errors.Join(increment(dir), lock.Unlock()); err != nil {
			return err
		}
	}
	return nil
}

func newRelease(dir string) (err error) {
	locks, err := lockdir.Open(filepath.Join(dir, "locks"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, locks.Close()) }()
	// Where the old release calls RLock, add Shared. Where it calls TryLock, add SkipIfBusy.
	counter := locks.Key("counter", lockdir.AlsoFlock(filepath.Join(dir, "counter.lock")), lockdir.Announce(os.Stderr))
	for range *times {
		err := counter.Do(context.Background(), func(context.Context, *lockdir.Lease) error { return increment(dir) })
		if err != nil {
			return err
		}
	}
	return nil
}

func increment(dir string) error {
	path := filepath.Join(dir, "counter")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte("0")
	} else if err != nil {
		return err
	}
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendln(nil, n+1), 0o666)
}
