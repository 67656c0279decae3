// Package once builds a file or a directory tree one time, however many processes and
// goroutines ask for it: a download, a test fixture, an unpacked package.
//
// One caller builds, under a lock, and the rest wait. The result gets its name only
// when it is complete and on the disk, so what exists is finished, and using it needs
// no lock. It is never overwritten: delete it to have it built again.
package once

import (
	"cmp"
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
// It takes the options of [lockdir.Locker.Acquire], but ignores modes.
func File(ctx context.Context, locks *lockdir.Locker, path string, build Builder, opts ...lockdir.Option) error {
	if build == nil {
		return errNoBuilder
	}
	return regularFile.ensure(ctx, locks, path, opts, func(ctx context.Context, d *draft, publish publisher) error {
		if err := build(ctx, d.file); err != nil {
			return err
		}
		return publish(d)
	})
}

// DirBuilder fills the directory draft, which is empty and has a temporary name. It may
// make anything in it, read-only or not, but must not remove or replace draft itself,
// and must have finished writing when it returns. Its context is like a [Builder]'s.
type DirBuilder func(ctx context.Context, draft string) error

// Dir is [File] for a directory tree, which appears at path whole or not at all. Any
// directory that is there counts as finished, even an empty one.
//
// The drafts of builders that failed or died are removed. No symbolic link in a draft
// is followed.
func Dir(ctx context.Context, locks *lockdir.Locker, path string, build DirBuilder, opts ...lockdir.Option) error {
	if build == nil {
		return errNoBuilder
	}
	// A directory is often written with a slash at its end.
	path = cmp.Or(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)), path)
	return directory.ensure(ctx, locks, path, opts, func(ctx context.Context, guard *draft, publish publisher) error {
		t, err := newTree(guard)
		if err != nil {
			return buildError(path, err)
		}
		defer t.discard()
		if err := build(ctx, t.path()); err != nil {
			return err
		}
		return publish(t)
	})
}

var errNoBuilder = fmt.Errorf("once: %w: the builder is nil", lockdir.ErrInvalid)

func buildError(path string, err error) error { return fmt.Errorf("once: building %s: %w", path, err) }

// kind is what is built: a file or a directory.
type kind struct {
	noun string
	is   func(fs.FileMode) bool
}

var (
	regularFile = kind{"regular file", fs.FileMode.IsRegular}
	directory   = kind{"directory", fs.FileMode.IsDir}
)

// result is a file or a tree that has been built under a temporary name.
type result interface {
	// seal puts it on the disk.
	seal(context.Context) error
	// move gives it its final name, or fails with [fs.ErrExist].
	move(name string) error
}

// publisher seals a result and gives it its final name, if the build is still wanted.
type publisher func(result) error

// work builds a result in or beside a new draft, and publishes it.
type work func(context.Context, *draft, publisher) error

// ensure returns nil once path is finished, and does the work if that falls to this caller.
func (k kind) ensure(ctx context.Context, locks *lockdir.Locker, path string, opts []lockdir.Option, do work) error {
	if _, name := filepath.Split(path); name == "" || name == "." || name == ".." {
		return fmt.Errorf("once: %w: %q does not name a %s to build", lockdir.ErrInvalid, path, k.noun)
	}
	if done, err := k.finished(path); done || err != nil {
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
		done, failure = k.finished(path)
		if !done && failure == nil {
			failure = k.produce(ctx, lease, path, do)
		}
		return failure
	}, opts...)
	// Once the result is finished, it matters no more who has its key.
	if failure == nil && (errors.Is(err, lockdir.ErrBusy) || errors.Is(err, lockdir.ErrLost)) {
		if done, _ := k.finished(path); done {
			return nil
		}
	}
	return err
}

func (k kind) finished(path string) (bool, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("once: %w", err)
	case !k.is(info.Mode()):
		return false, fmt.Errorf("once: %w: %q is not a %s", lockdir.ErrInvalid, path, k.noun)
	}
	fsx.AwaitMove(path)
	return true, nil
}

// locate makes the result's directory, and returns its real path and its key. The key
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

// produce does the work for path under lease.
func (k kind) produce(ctx context.Context, lease *lockdir.Lease, path string, do work) error {
	dir, err := fsx.OpenDir(filepath.Dir(path))
	if err != nil {
		return buildError(path, err)
	}
	defer func() { _ = dir.Close() }() // nothing is written through it
	sweep(dir)
	d, err := newDraft(dir)
	if err != nil {
		return buildError(path, err)
	}
	defer d.discard()
	return do(ctx, d, func(r result) error {
		if err := k.publish(ctx, lease, path, r); err != nil {
			return buildError(path, err)
		}
		return nil
	})
}

// publish puts r at path. What got there first stays as it is, so all callers see the
// same content.
func (k kind) publish(ctx context.Context, lease *lockdir.Lease, path string, r result) error {
	// A build that was told to stop may have cut its work short without saying so.
	if err := wake.Ended(ctx); err != nil {
		return err
	}
	if err := r.seal(ctx); err != nil {
		return cmp.Or(wake.Ended(ctx), err)
	}
	// The context learns of a loss only a moment later.
	if err := lease.Verify(); err != nil {
		return err
	}
	err := r.move(filepath.Base(path))
	if errors.Is(err, fs.ErrExist) {
		done, invalid := k.finished(path)
		if !done {
			return cmp.Or(invalid, err)
		}
	} else if err != nil {
		return err
	}
	return fsx.SyncName(path)
}
