package fsx

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/lockdir/lockdir/internal/seam"
)

// Sync returns when f's content is on the disk.
func Sync(f *os.File) error { return anywhere.do(seam.Sync, f.Name(), f.Sync) }

// SyncName returns when the directory entry for path is on the disk. Some file
// systems have no way to sync a directory, and there it does nothing.
func SyncName(path string) error { return syncParent(path, true) }

// SyncPath is [SyncName] for an absolute path and for every directory above it. It
// passes over a directory further up that the caller cannot have changed, because it
// is unreadable or read-only.
func SyncPath(path string) error {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		err := syncParent(dir, false)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	return SyncName(path)
}

// syncParent syncs the directory that has path. On macOS that only sends it to the
// drive, unless flushDrive is set. A flush is slow, and covers all that was sent before.
func syncParent(path string, flushDrive bool) error {
	dir := filepath.Dir(path)
	err := anywhere.do(seam.Sync, dir, func() error { return syncDir(dir, flushDrive) })
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
