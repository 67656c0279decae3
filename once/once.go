// Package once builds a file one time, however many processes and goroutines ask
// for it: a download, a test fixture, an entry of a cache.
//
// One caller builds, under a lock, and the rest wait. The file gets its name only
// when it is complete and on the disk, so a file that exists is finished, and using
// it needs no lock. It is never overwritten: delete it to have it built again.
package once

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/wake"
)

// Builder writes a file's content to f, which is empty and has a temporary name.
// It may seek in f and change its permissions, but must not close, rename or
// replace it. Its context ends with the caller's, or when the lease is lost.
type Builder func(ctx context.Context, f *os.File) error

// File returns nil once the file at path is finished, and calls build if it falls
// to this caller to make it. Missing parent directories are created.
//
// If build fails or panics, its lease is lost, or its process dies, nothing is
// published, and the next caller builds. The error is then build's own, or
// [lockdir.ErrLost]. If ctx ends first, it is that of ctx.
//
// It takes [lockdir.SkipIfBusy], [lockdir.WaitAtMost], [lockdir.Label] and
// [lockdir.OnWait], and ignores modes.
func File(ctx context.Context, locks *lockdir.Locker, path string, build Builder, opts ...lockdir.Option) error {
	if _, name := filepath.Split(path); name == "" || name == "." || name == ".." {
		return fmt.Errorf("once: %w: %q does not name a file", lockdir.ErrInvalid, path)
	}
	if build == nil {
		return fmt.Errorf("once: %w: the builder is nil", lockdir.ErrInvalid)
	}
	if done, err := finished(path); done || err != nil {
		return err
	}
	path, key, err := locate(path)
	if err != nil {
		return fmt.Errorf("once: %w", err)
	}
	label := fmt.Sprintf("building %.1000s", path)
	opts = slices.Concat([]lockdir.Option{lockdir.Label(label)}, opts, []lockdir.Option{lockdir.Exclusive()})
	var failure error // under the lease
	err = locks.Do(ctx, key, func(ctx context.Context, lease *lockdir.Lease) error {
		var done bool
		done, failure = finished(path)
		if !done && failure == nil {
			failure = produce(ctx, lease, path, build)
		}
		return failure
	}, opts...)
	// Once the file is finished, it matters no more who has its key.
	if failure == nil && (errors.Is(err, lockdir.ErrBusy) || errors.Is(err, lockdir.ErrLost)) {
		if done, _ := finished(path); done {
			return nil
		}
	}
	return err
}

func finished(path string) (bool, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("once: %w", err)
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("once: %w: %q is not a regular file", lockdir.ErrInvalid, path)
	}
	fsx.AwaitMove(path)
	return true, nil
}

// locate makes the file's directory, and returns its real path and its key. The key
// has the directory's identity instead of its path, which differs between bind
// mounts and containers.
func locate(path string) (resolved, key string, err error) {
	resolved, err = fsx.Resolve(path)
	if err != nil {
		return "", "", err
	}
	dir, name := filepath.Dir(resolved), filepath.Base(resolved)
	if err := makeDir(dir); err != nil {
		return "", "", err
	}
	info, err := fsx.Stat(dir)
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		name = strings.ToLower(name)
	}
	// Every release must spell this key alike, or two of them would build at once.
	device, number := info.ID.Numbers()
	return resolved, fmt.Sprintf("once-%d-%d-%s", device, number, name), err
}

// makeDir is [os.MkdirAll] for directories that must survive power loss.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsx.SyncName(dir)
}

// produce builds the file at path under lease, and publishes it.
func produce(ctx context.Context, lease *lockdir.Lease, path string, build Builder) error {
	failed := func(err error) error { return fmt.Errorf("once: building %s: %w", path, err) }
	dir, err := fsx.OpenDir(filepath.Dir(path))
	if err != nil {
		return failed(err)
	}
	defer func() { _ = dir.Close() }() // nothing is written through it
	d, err := newDraft(dir)
	if err != nil {
		return failed(err)
	}
	defer d.discard()
	if err := build(ctx, d.file); err != nil {
		return err
	}
	// A build that was told to stop may have cut its work short without saying so.
	if err := wake.Ended(ctx); err != nil {
		return failed(err)
	}
	if err := d.seal(); err != nil {
		return failed(err)
	}
	// The context learns of a loss only a moment later.
	if err := lease.Verify(); err != nil {
		return failed(err)
	}
	if err := d.publish(filepath.Base(path)); err != nil {
		return failed(err)
	}
	return nil
}
