package fsx

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// moveDir makes a read-only directory writable meanwhile, as macOS renames no other.
func (d *Dir) moveDir(name, source string) error {
	var st unix.Stat_t
	if err := unix.Fstatat(d.handle, source, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	mode := uint32(st.Mode & 0o7777)
	if mode&0o200 != 0 {
		return d.moveWritableDir(name, source)
	}
	if err := unix.Fchmodat(d.handle, source, mode|0o200, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if err := d.moveWritableDir(name, source); err != nil {
		return errors.Join(err, unix.Fchmodat(d.handle, source, mode, unix.AT_SYMLINK_NOFOLLOW))
	}
	return unix.Fchmodat(d.handle, name, mode, unix.AT_SYMLINK_NOFOLLOW)
}

func (d *Dir) moveWritableDir(name, source string) error {
	err := unix.RenameatxNp(d.handle, source, d.handle, name, unix.RENAME_EXCL)
	if errors.Is(err, errors.ErrUnsupported) {
		return d.moveDirIfAbsent(name, source)
	}
	return err
}

// sendToDrive leaves out the slow flush of the drive that [os.File.Sync] adds.
func sendToDrive(f *os.File) error { return unix.Fsync(int(f.Fd())) }
