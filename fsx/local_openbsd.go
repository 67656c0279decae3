package fsx

import "golang.org/x/sys/unix"

func (d *Dir) networkKind() (string, error) {
	var st unix.Statfs_t
	if err := unix.Fstatfs(d.handle, &st); err != nil || st.F_flags&unix.MNT_LOCAL != 0 {
		return "", err
	}
	return unix.ByteSliceToString(st.F_fstypename[:]), nil
}
