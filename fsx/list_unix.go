//go:build unix && (!linux || lockdir_portable)

package fsx

import (
	"errors"
	"os"
)

func (d *Dir) list() ([]string, error) {
	fd, err := d.openDir(".")
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), d.path)
	names, err := f.Readdirnames(-1)
	return names, errors.Join(err, f.Close())
}
