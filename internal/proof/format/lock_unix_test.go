//go:build unix

package format

import (
	"os"

	"golang.org/x/sys/unix"
)

// The kind of kernel lock is part of the format, so this does not go through fsx.
func lockRecord(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }
