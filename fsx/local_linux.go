package fsx

import "golang.org/x/sys/unix"

// networkKinds is keyed by the magic number that statfs reports.
var networkKinds = map[uint32]string{
	unix.NFS_SUPER_MAGIC:   "NFS",
	unix.SMB_SUPER_MAGIC:   "SMB",
	unix.SMB2_SUPER_MAGIC:  "SMB2",
	unix.CIFS_SUPER_MAGIC:  "CIFS",
	unix.CEPH_SUPER_MAGIC:  "Ceph",
	unix.AFS_SUPER_MAGIC:   "AFS",
	unix.AFS_FS_MAGIC:      "AFS",
	unix.CODA_SUPER_MAGIC:  "Coda",
	unix.V9FS_MAGIC:        "9p",
	unix.OCFS2_SUPER_MAGIC: "OCFS2",
	0x01161970:             "GFS2",
	0x0bd00bd0:             "Lustre",
}

func (d *Dir) networkKind() (string, error) {
	var st unix.Statfs_t
	err := unix.Fstatfs(d.handle, &st)
	if err == nil && st.Type == unix.FUSE_SUPER_MAGIC {
		return d.fuseKind()
	}
	return networkKinds[uint32(st.Type)], err
}
