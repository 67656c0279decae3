// Cache prints a report from a cache that many processes read at once. The first to
// want a newer version prepares it while the others go on reading, and shuts them out
// only for the write.
//
//	cache DIR 1; cache DIR 1 & cache DIR 2 & cache DIR 2
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/lockdir/lockdir"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: cache DIR VERSION")
	}
	version, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	locks, err := lockdir.Open(filepath.Join(os.Args[1], "locks"))
	if err != nil {
		log.Fatal(err)
	}
	c := cache{locks.Key("report"), filepath.Join(os.Args[1], "report"), filepath.Join(os.Args[1], "version")}
	report, err := c.get(context.Background(), version)
	if err := errors.Join(err, locks.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
}

// cache is two files that must agree, and the key that guards them.
type cache struct {
	key                     *lockdir.Key
	reportFile, versionFile string
}

// get returns a report of that version or a newer one.
func (c cache) get(ctx context.Context, version int) (report string, err error) {
	var found bool
	err = c.key.Do(ctx, func(context.Context, *lockdir.Lease) error {
		report, found, err = c.read(version)
		return err
	}, lockdir.Shared())
	if found || err != nil {
		return report, err
	}

	// Only one reader at a time is upgradable, so the report is prepared once.
	err = c.key.Do(ctx, func(ctx context.Context, reading *lockdir.Lease) error {
		report, found, err = c.read(version)
		if found || err != nil {
			return err // the one before us has done it
		}
		fmt.Println("preparing version", version)
		report = fmt.Sprint("report, version ", version) // the slow part

		writing, err := reading.Upgrade(ctx) // waits for the readers to leave
		if err != nil {
			return err
		}
		return errors.Join(c.write(version, report), writing.Release())
	}, lockdir.Upgradable())
	return report, err
}

func (c cache) read(wanted int) (report string, found bool, err error) {
	text, err := os.ReadFile(c.versionFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	if version, err := strconv.Atoi(string(text)); err != nil || version < wanted {
		return "", false, nil
	}
	text, err = os.ReadFile(c.reportFile)
	return string(text), err == nil, err
}

// write leaves no version while the report is incomplete, in case it is killed.
func (c cache) write(version int, report string) error {
	if err := os.WriteFile(c.versionFile, nil, 0o666); err != nil {
		return err
	}
	if err := os.WriteFile(c.reportFile, []byte(report), 0o666); err != nil {
		return err
	}
	return os.WriteFile(c.versionFile, []byte(strconv.Itoa(version)), 0o666)
}
