// Package-cache keeps unpacked packages in DIR/packages. Any number of copies fetch and
// read them at once, each package is fetched once, and a clean-up has the cache to itself:
//
//	package-cache DIR get left-pad & package-cache DIR get left-pad; wait
//	package-cache DIR clean
//
// A clean-up that is killed leaves half a package, which would pass for a whole one. The
// next copy is told of that, and finishes the clean-up before it reads anything.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/once"
)

var work = flag.Duration("work", time.Second, "how long it takes to fetch or remove a package")

var errDamaged = errors.New("a clean-up was cut short")

type cache struct {
	locks    *lockdir.Locker
	packages string
	announce lockdir.Option
}

func main() {
	flag.Parse()
	if err := run(context.Background(), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) (err error) {
	getting := len(args) == 3 && args[1] == "get"
	cleaning := len(args) == 2 && args[1] == "clean"
	if !getting && !cleaning {
		return errors.New("usage: package-cache [-work TIME] DIR get NAME | DIR clean")
	}
	locks, err := lockdir.Open(filepath.Join(args[0], "locks"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, locks.Close()) }()
	c := cache{locks, filepath.Join(args[0], "packages"), lockdir.Announce(os.Stderr)}
	if cleaning {
		return c.clean(ctx, true)
	}
	for {
		if err := c.get(ctx, args[2]); !errors.Is(err, errDamaged) {
			return err
		}
		// A reader cannot repair, so it comes back as a writer.
		if err := c.clean(ctx, false); err != nil {
			return err
		}
	}
}

// get prints a package. Its shared lease keeps a clean-up away until it has been read.
func (c cache) get(ctx context.Context, name string) error {
	return c.locks.Do(ctx, "cache", func(ctx context.Context, lease *lockdir.Lease) error {
		if _, crashed := lease.Abandoned(); crashed {
			return errDamaged
		}
		dir := filepath.Join(c.packages, url.QueryEscape(name)+".pkg")
		err := once.Dir(ctx, c.locks, dir, func(_ context.Context, draft string) error {
			fmt.Println("fetching", name)
			time.Sleep(*work)
			return os.WriteFile(filepath.Join(draft, "source"), []byte("the source of "+name), 0o666)
		}, c.announce)
		if err != nil {
			return err
		}
		source, err := os.ReadFile(filepath.Join(dir, "source"))
		if err != nil {
			return err
		}
		fmt.Println(string(source))
		return nil
	}, lockdir.Shared(), lockdir.Label("get"), c.announce)
}

// clean empties the cache. Unless always is set, it does so only if that is still in need
// of repair: another copy may have come first.
func (c cache) clean(ctx context.Context, always bool) error {
	return c.locks.Do(ctx, "cache", func(_ context.Context, lease *lockdir.Lease) error {
		cleaner, crashed := lease.Abandoned()
		if crashed {
			fmt.Println("repairing after process", cleaner.PID)
		}
		if !crashed && !always {
			return nil
		}
		if err := c.removeAll(); err != nil {
			// An error alone would leave no record of the damage.
			return errors.Join(err, lease.Abandon())
		}
		return nil
	}, lockdir.Label("clean"), c.announce)
}

func (c cache) removeAll() error {
	entries, err := os.ReadDir(c.packages)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		// This stands for a large tree, of which some files go long before the last.
		if err := os.RemoveAll(filepath.Join(c.packages, entry.Name(), "source")); err != nil {
			return err
		}
		fmt.Println("removing", entry.Name())
		time.Sleep(*work)
	}
	return os.RemoveAll(c.packages)
}
