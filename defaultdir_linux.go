package lockdir

import (
	"os"
	"path"
	"strings"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/mountinfo"
)

// sandbox says why dir is not the directory that the rest of the system finds at that
// path, or returns "". A container is a system of its own, and so is no sandbox.
func sandbox(dir string) string {
	if _, err := os.Stat("/.flatpak-info"); err == nil {
		return "a Flatpak has a /tmp of its own"
	}
	dir, err := fsx.Resolve(dir)
	if err != nil {
		return "" // opening it will fail too, and say why
	}
	mounts := readMounts("self")
	root, _ := mounts.locate("/")
	here, point := mounts.locate(dir)
	switch {
	case point == "" || point == "/":
		return ""
	case strings.Contains(here.path, "/snap-private-tmp/"):
		return "a snap has a /tmp of its own"
	case strings.Contains(here.path, "/systemd-private-"):
		return "a service with PrivateTmp has a /tmp of its own"
	case here.kind == "tmpfs" && here.path == dir && here.device != root.device:
		// systemd binds the directory "tmp" of a new tmpfs. The comparison below
		// would miss that where the service may not see the real PID 1.
		return "a service with DynamicUser or PrivateTmp has a /tmp of its own"
	}
	// A PID 1 with another root is outside this container, and proves nothing.
	initMounts := readMounts("1")
	initRoot, _ := initMounts.locate("/")
	there, _ := initMounts.locate(dir)
	if initRoot == root && there != here {
		return "this process has a /tmp of its own"
	}
	return ""
}

// location identifies a file in any mount namespace: by its file system, and its path
// from the top of that.
type location struct{ device, kind, path string }

// mountTable maps each mount point of a process to what is mounted there.
type mountTable map[string]location

// readMounts returns an empty table if /proc does not show the process.
func readMounts(pid string) mountTable {
	mounts := mountTable{}
	for _, mount := range mountinfo.Read(pid) {
		// A later mount on the same point hides the earlier one.
		mounts[mount.Point] = location{device: mount.Device, kind: mount.Type, path: mount.Root}
	}
	return mounts
}

// locate returns where an absolute path leads, and the mount point that it lies under.
// Both are zero if there is none, as in a chroot.
func (m mountTable) locate(name string) (location, string) {
	for point := name; ; point = path.Dir(point) {
		if found, ok := m[point]; ok {
			found.path = path.Join(found.path, strings.TrimPrefix(name, point))
			return found, point
		}
		if point == "/" {
			return location{}, ""
		}
	}
}
