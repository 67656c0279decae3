//go:build darwin || dragonfly || freebsd

package fsx

import "golang.org/x/sys/unix"

func (d *Dir) networkKind() (string, error) {
	var st unix.Statfs_t
	if err := unix.Fstatfs(d.handle, &st); err != nil || st.Flags&unix.MNT_LOCAL != 0 {
		return "", err
	}
	return unix.ByteSliceToString(st.Fstypename[:]), nil
}
