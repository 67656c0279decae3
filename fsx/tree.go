package fsx

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"github.com/lockdir/lockdir/internal/seam"
)

// MoveDir renames the subdirectory source. It fails with [fs.ErrExist] if name exists,
// even as an empty directory. Where the system has no such rename, as on the BSDs, it
// looks first, and can replace only an empty directory that appears in between.
func (d *Dir) MoveDir(name, source string) error {
	return d.do(seam.Rename, name, func() error { return d.moveDir(name, source) })
}

// moveDirIfAbsent is for systems on which a rename would replace an empty directory.
func (d *Dir) moveDirIfAbsent(name, source string) error { //nolint:unused,nolintlint // on Unix
	_, err := d.stat(name)
	if err == nil {
		return syscall.EEXIST
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.rename(source, name) // ENOTEMPTY matches fs.ErrExist too.
}

// SyncTree returns when the subdirectory name, and every file and directory in it, is
// on the disk, or with an error when ctx ends. It follows no symbolic link, and opens
// no FIFO, socket or device: those are synced as entries of their directory. What its
// owner may not open is given the permission for a moment, and then has its old mode.
func (d *Dir) SyncTree(ctx context.Context, name string) error {
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	return errors.Join(syncEntry(ctx, root, name, true), root.Close())
}

// syncEntry syncs an entry of parent, after all that is in it. See [syncParent] for
// flushDrive.
func syncEntry(ctx context.Context, parent *os.Root, name string, flushDrive bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := parent.Lstat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	flag, needed := os.O_RDONLY, fs.FileMode(0o400)
	if info.IsDir() {
		needed = 0o500
	} else if runtime.GOOS == "windows" {
		flag, needed = os.O_WRONLY, 0o200 // Windows syncs only what is open for writing.
	}
	closed := info.Mode()&needed != needed
	if closed {
		// If this is refused, the entry is another user's, and may open all the same.
		closed = parent.Chmod(name, info.Mode()|needed) == nil
	}
	f, err := parent.OpenFile(name, flag, 0)
	if err == nil {
		defer func() { _ = f.Close() }() // Nothing is written through it.
	}
	if err == nil && info.IsDir() {
		err = eachEntry(parent, name, func(dir *os.Root, name string) error { return syncEntry(ctx, dir, name, false) })
	}
	// The mode goes back before the sync, which then covers it.
	if closed {
		err = errors.Join(err, parent.Chmod(name, info.Mode()))
	}
	if err != nil {
		return err
	}
	return syncOpened(f, info.IsDir(), flushDrive)
}

func syncOpened(f *os.File, isDir, flushDrive bool) error {
	if isDir && runtime.GOOS == "windows" {
		return nil // See syncDir.
	}
	err := anywhere.do(seam.Sync, f.Name(), func() error {
		if flushDrive {
			return f.Sync()
		}
		return sendToDrive(f)
	})
	if isDir && (errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)) {
		return nil // Some file systems have no way to sync a directory.
	}
	return err
}

// RemoveTree removes the entry name and all that is in it, read-only directories
// included. It follows no symbolic link, and a missing entry is no error.
func (d *Dir) RemoveTree(name string) error {
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	_ = makeRemovable(root, name) // The removal reports what is still in its way.
	return errors.Join(d.do(seam.Remove, name, func() error { return root.RemoveAll(name) }), root.Close())
}

// makeRemovable lets the owner empty every directory of a tree. It leaves files as they
// are, since one may be a hard link to a file that stays.
func makeRemovable(parent *os.Root, name string) error {
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() {
		return err
	}
	if info.Mode()&0o700 != 0o700 {
		err = parent.Chmod(name, info.Mode()|0o700)
	}
	return errors.Join(err, eachEntry(parent, name, func(dir *os.Root, name string) error {
		_ = makeRemovable(dir, name) // One entry that must stay is no reason to keep the rest.
		return nil
	}))
}

// eachEntry visits the entries of a subdirectory of parent, until a visit fails. Each
// directory is a root of its own, so not even a link that is put in the place of an
// entry meanwhile can lead out of it.
func eachEntry(parent *os.Root, name string, visit func(dir *os.Root, name string) error) error {
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }() // Nothing is written through it.
	listing, err := dir.Open(".")
	if err != nil {
		return err
	}
	names, err := listing.Readdirnames(0)
	if err := errors.Join(err, listing.Close()); err != nil {
		return err
	}
	for _, name := range names {
		if err := visit(dir, name); err != nil {
			return err
		}
	}
	return nil
}
