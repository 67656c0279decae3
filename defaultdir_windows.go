package lockdir

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/lockdir/lockdir/internal/typed"
)

// privateDir keeps out of AppData, where the children of a packaged (MSIX) app get
// private copies of the files that they create.
func privateDir() (string, error) {
	base, err := windows.KnownFolderPath(windows.FOLDERID_Profile, windows.KF_FLAG_DONT_VERIFY)
	if err != nil {
		return "", typed.RefuseDir("cannot find the user's profile folder (%v): set LOCKDIR", err)
	}
	return filepath.Join(base, ".lockdir"), nil
}

// checkPrivate need not ask who made dir: its parent is the user's own.
func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err == nil && !info.IsDir() {
		return typed.RefuseDir("%s is not a directory: remove it, or set LOCKDIR", dir)
	}
	return err
}
