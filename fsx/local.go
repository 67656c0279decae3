package fsx

import (
	"errors"
	"fmt"

	"github.com/lockdir/lockdir/internal/seam"
)

// ErrNetwork means that a directory is on a network, cluster or FUSE file system,
// where listings, kernel locks and shared mappings promise too little.
var ErrNetwork = errors.New("network and FUSE file systems are not supported; choose a directory on a local disk")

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
