// The race detector makes atomic stores in code of its own, where a fault is fatal.

//go:build !race

package fence_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/testproc"
)

// btrfs writes a changed page to a new place, so a store to the mapping needs space.
func TestAFullDiskIsNotTakenForDamage(t *testing.T) {
	if _, err := exec.LookPath("mkfs.btrfs"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs mkfs.btrfs")
	}
	if !testproc.Inside(t) {
		return
	}
	image, dir := filepath.Join(t.TempDir(), "btrfs"), t.TempDir()
	noError(t, os.WriteFile(image, nil, 0o600))
	noError(t, os.Truncate(image, 32<<20))
	testproc.Run(t, "mkfs.btrfs", "--quiet", "--mixed", image)
	testproc.Run(t, "mount", "-o", "loop", image, dir)
	t.Cleanup(func() { noError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	c := openCounter(t, dir)
	last := drawAbove(t, c, 0)

	filler, err := os.Create(filepath.Join(dir, "filler"))
	noError(t, err)
	// Writing back gives up some of the space that was set aside for it.
	testproc.Eventually(t, "the disk is too full for a draw", func() bool {
		noError(t, unix.Syncfs(int(filler.Fd())))
		for page, full := make([]byte, 4096), error(nil); full == nil; {
			_, full = filler.Write(page)
		}
		var token fence.Token
		token, err = c.Next()
		last = max(last, token)
		return err != nil
	})
	if errors.Is(err, fence.ErrDamaged) || !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v, want an error that names the full disk", err)
	}

	noError(t, errors.Join(filler.Close(), os.Remove(filler.Name())))
	testproc.Run(t, "sync", "--file-system", dir)
	drawAbove(t, c, last)
}
