//go:build unix

package lockdir

import (
	"os"
	"runtime"
	"strconv"
	"syscall"

	"github.com/lockdir/lockdir/internal/typed"
)

func privateDir() (string, error) {
	parent := "/tmp"
	if runtime.GOOS == "darwin" {
		// macOS deletes what is three days old from /tmp, even a lease's files.
		parent = "/private/var/tmp"
	}
	return parent + "/lockdir-" + strconv.Itoa(os.Geteuid()), nil
}

func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return typed.RefuseDir("%s is not a directory that only you can write to: remove it, or set LOCKDIR", dir)
	}
	return nil
}
