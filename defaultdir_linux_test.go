package lockdir_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// Arguments of unshare(1). A test that is alone is PID 1, so only the mount itself can
// tell what /tmp is. Otherwise a shell is PID 1, and does not see what the test mounts.
var (
	alone      = []string{"--pid", "--mount-proc"}
	besideInit = []string{"--pid", "--mount-proc", "sh", "-c", `unshare --mount "$@"; exit`, "sh"}
)

func TestTheDefaultDirectoryIsPrivateOrRefused(t *testing.T) {
	// As in a container with a tmpfs on /tmp, so that the real one is not touched.
	if !testproc.Inside(t, alone...) {
		return
	}
	must(t, syscall.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777"))
	defer func() { must(t, syscall.Unmount("/tmp", syscall.MNT_DETACH)) }()
	t.Setenv("LOCKDIR", "")
	const dir, other = "/tmp/lockdir-0", "/tmp/other"

	must(t, openDefault(lockdir.ReadOnly()))
	wantEntries(t, "/tmp")
	must(t, openDefault())
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("%s is %v (%v), want it private", dir, info, err)
	}
	for name, spoil := range map[string]func() error{
		"another user's":     func() error { return os.Chown(dir, 12345, 12345) },
		"writable by others": func() error { return os.Chmod(dir, 0o777) },
		"a link":             func() error { return errors.Join(os.Rename(dir, other), os.Symlink(other, dir)) },
	} {
		must(t, spoil())
		if err := openDefault(); err == nil || !strings.Contains(err.Error(), "set LOCKDIR") {
			t.Errorf("a directory that is %s gave the error %v", name, err)
		}
		must(t, errors.Join(os.Remove(dir), openDefault()))
	}
}

// scratch returns a new tmpfs that has the given directories in it.
func scratch(t *testing.T, dirs ...string) string {
	base := t.TempDir()
	mount(t, "tmpfs", base, "tmpfs", 0)
	for _, dir := range dirs {
		must(t, os.MkdirAll(filepath.Join(base, dir), 0o700))
	}
	return base
}

func mount(t *testing.T, source, target, kind string, flags uintptr) {
	t.Helper()
	must(t, syscall.Mount(source, target, kind, flags, ""))
	t.Cleanup(func() { must(t, syscall.Unmount(target, syscall.MNT_DETACH)) })
}

// changeRoot moves this process to an empty root file system that has only /proc and /tmp.
func changeRoot(t *testing.T) {
	root := scratch(t, "proc", "tmp")
	mount(t, "proc", filepath.Join(root, "proc"), "proc", 0)
	t.Chdir("/") // the way back
	must(t, syscall.Chroot(root))
	t.Cleanup(func() { must(t, syscall.Chroot(".")) })
}

func TestTheDefaultDirectoryIsRefusedWhereTmpIsPrivate(t *testing.T) {
	bind := func(dir string) func(*testing.T) {
		return func(t *testing.T) { mount(t, filepath.Join(scratch(t, dir), dir), "/tmp", "", syscall.MS_BIND) }
	}
	for name, c := range map[string]struct {
		unshare []string
		enter   func(*testing.T)
	}{
		"PrivateTmp":       {alone, bind("systemd-private-0123-shop.service-AbCdEf/tmp")},
		"DynamicUser":      {alone, bind("tmp")},
		"snap":             {alone, bind("snap-private-tmp/snap.shop/tmp")},
		"not that of PID1": {besideInit, func(t *testing.T) { mount(t, "tmpfs", "/tmp", "tmpfs", 0) }},
		"Flatpak": {besideInit, func(t *testing.T) {
			changeRoot(t)
			must(t, os.WriteFile("/.flatpak-info", nil, 0o600))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if !testproc.Inside(t, c.unshare...) {
				return
			}
			c.enter(t)
			t.Setenv("LOCKDIR", "")
			for _, opt := range []lockdir.LockerOption{nil, lockdir.ReadOnly()} {
				if err := openDefault(opt); err == nil || !strings.Contains(err.Error(), "set LOCKDIR") {
					t.Errorf("got the error %v", err)
				}
			}
			wantEntries(t, "/tmp")
			t.Setenv("LOCKDIR", "/tmp/named")
			must(t, openDefault())
		})
	}
}

func TestTheDefaultDirectoryWorksWhereTmpIsMountedForAll(t *testing.T) {
	for name, enter := range map[string]func(*testing.T){
		"the same tmp bound again": func(t *testing.T) { mount(t, "/tmp", "/tmp", "", syscall.MS_BIND|syscall.MS_REC) },
		"a container that sees another PID1": func(t *testing.T) {
			changeRoot(t)
			mount(t, "tmpfs", "/tmp", "tmpfs", 0)
		},
		"a private tmp with the directory bound in": func(t *testing.T) {
			const dir = "/tmp/lockdir-0"
			must(t, os.MkdirAll(dir, 0o700))
			private := scratch(t, "tmp/lockdir-0")
			must(t, syscall.Mount(dir, private+dir, "", syscall.MS_BIND, ""))
			mount(t, private+"/tmp", "/tmp", "", syscall.MS_BIND|syscall.MS_REC)
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !testproc.Inside(t, besideInit...) {
				return
			}
			t.Setenv("LOCKDIR", "")
			enter(t)
			must(t, openDefault())
		})
	}
}
