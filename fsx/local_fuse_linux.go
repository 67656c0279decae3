package fsx

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/mountinfo"
)

// fuseKind names d's FUSE mount, unless that is known to be safe. Any other can be
// a server's, or one of several ways to the same files, each with kernel locks and
// a page cache of its own.
func (d *Dir) fuseKind() (string, error) {
	var st unix.Stat_t
	if err := unix.Fstat(d.handle, &st); err != nil {
		return "", err
	}
	kind := mountType(uint64(st.Dev)) //nolint:unconvert // narrower on MIPS
	// A disk, and the root of a rootless container.
	if strings.HasPrefix(kind, "fuseblk") || kind == "fuse.fuse-overlayfs" {
		return "", nil
	}
	return cmp.Or(kind, "fuse"), nil
}

// mountType returns "" if /proc does not show a mount of the device.
func mountType(device uint64) string {
	want := fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	for _, mount := range mountinfo.Read("self") {
		if mount.Device == want {
			return mount.Type
		}
	}
	return ""
}
