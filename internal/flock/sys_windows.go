package flock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/lockdir/lockdir/fsx"
)

const openFlags = os.O_RDONLY

// lock locks the first byte, as gofrs/flock does. Package fsx locks another.
func lock(f *os.File, shared bool) error {
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%w: Windows cannot lock a directory", errors.ErrUnsupported)
	}
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if !shared {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, &windows.Overlapped{})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return fsx.ErrLocked
	}
	return err
}

func unlock(f *os.File) error {
	return windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, &windows.Overlapped{})
}

// Abs returns a path that keeps its meaning after a chdir.
func Abs(path string) (string, error) { return filepath.Abs(path) }
