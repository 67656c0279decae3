//go:build unix

package flock

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/fsx"
)

// With these flags a FIFO does not hang the caller, and a terminal does not become its own.
const openFlags = os.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY

func lock(f *os.File, shared bool) error {
	how := unix.LOCK_EX
	if shared {
		how = unix.LOCK_SH
	}
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fsx.ErrLocked
	}
	return err
}

func unlock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_UN) }

// Abs returns a path that keeps its meaning after a chdir. Unlike [filepath.Abs], it
// leaves "link/.." for the system to read, as it does for other programs.
func Abs(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	wd, err := os.Getwd()
	return wd + "/" + path, err
}
