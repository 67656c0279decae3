package fsx

import (
	"os"

	"golang.org/x/sys/windows"
)

// moveDir outlasts a denial of access, which is how Windows reports that somebody, such
// as a virus scanner, has a file of the tree open.
func (d *Dir) moveDir(name, source string) error {
	return repeatOn(func() error { return d.rename(source, name) }, windows.ERROR_ACCESS_DENIED)
}

func sendToDrive(f *os.File) error { return f.Sync() }
