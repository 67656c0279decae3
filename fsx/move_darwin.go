package fsx

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/seam"
)

// move renames where the file system can do so without replacing, because macOS
// sometimes kills a program that is run through a new hard link.
func (d *Dir) move(name, source string) error {
	err := d.do(seam.Rename, name, func() error {
		return unix.RenameatxNp(d.handle, source, d.handle, name, unix.RENAME_EXCL)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return d.moveByLink(name, source)
	}
	return err
}
