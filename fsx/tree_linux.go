package fsx

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func (d *Dir) moveDir(name, source string) error {
	err := unix.Renameat2(d.handle, source, d.handle, name, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return d.moveDirIfAbsent(name, source)
	}
	return err
}

func sendToDrive(f *os.File) error { return f.Sync() }
