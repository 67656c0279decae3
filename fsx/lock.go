package fsx

import (
	"errors"
	"os"

	"github.com/lockdir/lockdir/internal/seam"
)

// ErrLocked means that another open file holds the kernel lock.
var ErrLocked = errors.New("file is locked")

// ErrNoLocks means that a file system grants kernel locks, but does not enforce them.
var ErrNoLocks = errors.New("kernel locks do not work here; choose a directory on another file system")

// Lock takes the exclusive kernel lock on f, or fails at once with [ErrLocked].
// A probe by [IsLocked] can cause that too. The system drops the lock when the
// last process that has f open ends.
func Lock(f *os.File) error {
	return anywhere.do(seam.Lock, f.Name(), func() error { return lock(f, true) })
}

// LockShared takes a shared kernel lock on f, which keeps out [Lock] and does not
// show to [IsLocked]. It fails at once with [ErrLocked] if f is locked.
func LockShared(f *os.File) error {
	return anywhere.do(seam.Lock, f.Name(), func() error { return lock(f, false) })
}

// Unlock drops the kernel lock and closes f. Closing alone is not enough: a
// child between fork and exec shares the lock and would keep it.
func Unlock(f *os.File) error { return errors.Join(unlock(f), f.Close()) }

// IsLocked reports whether another open file holds the exclusive kernel lock on
// f. It probes with a shared lock, so probes do not see each other. Never pass
// the very file that holds the lock: the probe would drop it.
func IsLocked(f *os.File) (locked bool, err error) {
	err = anywhere.do(seam.Lock, f.Name(), func() error {
		err := lock(f, false)
		locked = errors.Is(err, ErrLocked)
		if locked {
			return nil
		}
		if err != nil {
			return err
		}
		return unlock(f)
	})
	return locked, err
}

// Duplicate returns a second descriptor of f that shares its kernel lock, for a
// child process to inherit. On Windows it fails with [errors.ErrUnsupported].
func Duplicate(f *os.File) (dup *os.File, err error) {
	err = anywhere.do(seam.Open, f.Name(), func() error {
		dup, err = duplicate(f)
		return err
	})
	return dup, err
}
