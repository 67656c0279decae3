package fsx

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/lockdir/lockdir/internal/seam"
)

// ErrNetwork means that a directory is on a network, cluster or FUSE file system, or
// in a virtual machine's shared folder, where listings, kernel locks and shared
// mappings promise too little.
var ErrNetwork = errors.New("network and FUSE file systems are not supported; choose a directory on a local disk or, in a container, on a named volume")

// CheckLocal fails with [ErrNetwork] if d is on a file system that other hosts
// may share. On Linux that includes FUSE, except for disks and fuse-overlayfs.
func (d *Dir) CheckLocal() error {
	var kind string
	err := d.do(seam.Stat, "", func() (err error) {
		kind, err = d.networkKind()
		return err
	})
	if err == nil && kind != "" {
		return fmt.Errorf("%s is on %s: %w", d.path, kind, ErrNetwork)
	}
	return err
}

// checkLocalParent is [Dir.CheckLocal] for a directory that is yet to be made. It
// asks the nearest one above it that exists.
func checkLocalParent(path string) error {
	resolved, err := Resolve(path)
	if err != nil {
		return err
	}
	for parent := filepath.Dir(resolved); ; parent = filepath.Dir(parent) {
		d, err := OpenDir(parent)
		switch {
		case errors.Is(err, fs.ErrNotExist) && parent != filepath.Dir(parent):
			continue
		case errors.Is(err, fs.ErrPermission):
			return nil // a directory may let us create in it without letting us open it
		case err != nil:
			return err
		}
		if err := errors.Join(d.CheckLocal(), d.Close()); err != nil {
			return fmt.Errorf("cannot create %s: %w", path, err)
		}
		return nil
	}
}
