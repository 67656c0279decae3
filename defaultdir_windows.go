package lockdir

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func privateDir() (string, error) {
	base, err := windows.KnownFolderPath(windows.FOLDERID_LocalAppData, windows.KF_FLAG_DONT_VERIFY)
	if err != nil {
		// Not wrapped: a missing folder must not pass for a missing lock directory.
		return "", fmt.Errorf("cannot find the local application data folder (%s): set LOCKDIR", err.Error())
	}
	return filepath.Join(base, "lockdir"), nil
}

// checkPrivate need not ask who made dir: its parent is the user's own.
func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory: remove it, or set LOCKDIR", dir)
	}
	return err
}
