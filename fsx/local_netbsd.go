package fsx

import "golang.org/x/sys/unix"

func (d *Dir) networkKind() (string, error) {
	var st unix.Statvfs_t
	if err := unix.Fstatvfs1(d.handle, &st, unix.ST_NOWAIT); err != nil || st.Flag&unix.MNT_LOCAL != 0 {
		return "", err
	}
	return unix.ByteSliceToString(st.Fstypename[:]), nil
}
