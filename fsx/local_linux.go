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
	0x47504653:             "GPFS",
	0x19830326:             "BeeGFS",
	0xaad7aaea:             "PanFS",
	0x20030528:             "OrangeFS",
	unix.NCP_SUPER_MAGIC:   "NCP",

	// These are a virtual machine's ways to the files of its host.
	0x6a656a63: "a Docker Desktop bind mount",
	0x786f4256: "a VirtualBox shared folder",
	0x7c7c6673: "a Parallels shared folder",
	0xbacbacbc: "a VMware shared folder",
}

func (d *Dir) networkKind() (string, error) {
	var st unix.Statfs_t
	err := unix.Fstatfs(d.handle, &st)
	if err == nil && st.Type == unix.FUSE_SUPER_MAGIC {
		return d.fuseKind()
	}
	return networkKinds[uint32(st.Type)], err
}
