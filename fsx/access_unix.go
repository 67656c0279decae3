//go:build unix

package fsx

import (
	"os"

	"golang.org/x/sys/unix"
)

// access is what a directory passes on to the entries made in it.
type access struct {
	mode     uint32
	uid, gid int  // -1 where the creator's own will do
	shared   bool // somebody else may need to write where we create
}

func (d *Dir) readAccess() error {
	var st unix.Stat_t
	if err := unix.Fstat(d.handle, &st); err != nil {
		return err
	}
	a := access{mode: uint32(st.Mode) & 0o3777, uid: -1, gid: -1} //nolint:unconvert,nolintlint // uint16 on some systems
	me := os.Geteuid()
	// Root gives its files away, or one sudo would lock the directory's owner out.
	if me == 0 && st.Uid != 0 {
		a.uid = int(st.Uid)
	}
	if a.mode&0o070 != 0 && int(st.Gid) != os.Getegid() {
		a.gid = int(st.Gid)
	}
	a.shared = a.mode&0o022 != 0 || int(st.Uid) != me
	d.access = a
	return nil
}

// isLessOpen reports whether an entry shuts out somebody whom d lets in.
func (d *Dir) isLessOpen(name string) bool {
	var dir, entry unix.Stat_t
	if unix.Fstat(d.handle, &dir) != nil || unix.Fstatat(d.handle, name, &entry, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return false
	}
	const group, groupAndOthers = 0o060, 0o066 // reading and writing
	return dir.Mode&^entry.Mode&groupAndOthers != 0 || dir.Mode&group != 0 && dir.Gid != entry.Gid
}

func (a access) fileMode() uint32          { return a.mode & 0o666 }
func (a access) giveFile(f *os.File) error { return a.give(int(f.Fd()), a.fileMode()) }
func (a access) giveDir(d *Dir) error      { return a.give(d.handle, a.mode) }

func (a access) give(fd int, mode uint32) error {
	if a.uid >= 0 || a.gid >= 0 {
		_ = unix.Fchown(fd, a.uid, a.gid) // refused to those outside the group, who got in as "others"
	}
	return unix.Fchmod(fd, mode)
}
