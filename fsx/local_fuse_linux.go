package fsx

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// fuseKind names d's FUSE mount, unless that is known to be safe. Any other can be
// a server's, or one of several ways to the same files, each with kernel locks and
// a page cache of its own.
func (d *Dir) fuseKind() (string, error) {
	var st unix.Stat_t
	if err := unix.Fstat(d.handle, &st); err != nil {
		return "", err
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")  // without it, none is known
	kind := mountType(string(mounts), uint64(st.Dev)) //nolint:unconvert // narrower on MIPS
	// A disk, and the root of a rootless container.
	if strings.HasPrefix(kind, "fuseblk") || kind == "fuse.fuse-overlayfs" {
		return "", nil
	}
	return cmp.Or(kind, "fuse"), nil
}

func mountType(mountinfo string, device uint64) string {
	want := fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	for line := range strings.Lines(mountinfo) {
		mount, system, _ := strings.Cut(line, " - ")
		if fields := strings.Fields(mount); len(fields) > 2 && fields[2] == want {
			kind, _, _ := strings.Cut(system, " ")
			return kind
		}
	}
	return ""
}
