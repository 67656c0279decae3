package lockdir_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestTheDefaultDirectoryIsPrivateOrRefused(t *testing.T) {
	// In a mount namespace with an empty /tmp, so that the real one is not touched.
	if !testproc.Inside(t, "--mount") {
		return
	}
	must(t, syscall.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777"))
	defer func() { must(t, syscall.Unmount("/tmp", syscall.MNT_DETACH)) }()
	t.Setenv("LOCKDIR", "")
	const dir, other = "/tmp/lockdir-0", "/tmp/other"
	opens := func(opts ...lockdir.LockerOption) error {
		locks, err := lockdir.OpenDefault(opts...)
		if err != nil {
			return err
		}
		return locks.Close()
	}

	must(t, opens(lockdir.ReadOnly()))
	wantEntries(t, "/tmp")
	must(t, opens())
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("%s is %v (%v), want it private", dir, info, err)
	}
	for name, spoil := range map[string]func() error{
		"another user's":     func() error { return os.Chown(dir, 12345, 12345) },
		"writable by others": func() error { return os.Chmod(dir, 0o777) },
		"a link":             func() error { return errors.Join(os.Rename(dir, other), os.Symlink(other, dir)) },
	} {
		must(t, spoil())
		if err := opens(); err == nil || !strings.Contains(err.Error(), "set LOCKDIR") {
			t.Errorf("a directory that is %s gave the error %v", name, err)
		}
		must(t, errors.Join(os.Remove(dir), opens()))
	}
}
