//go:build unix

package lockdir

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

func privateDir() (string, error) { return "/tmp/lockdir-" + strconv.Itoa(os.Geteuid()), nil }

func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s is not a directory that only you can write to: remove it, or set LOCKDIR", dir)
	}
	return nil
}
