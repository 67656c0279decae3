package fsx

import (
	"io"

	"github.com/natefinch/atomic"

	"github.com/lockdir/lockdir/internal/seam"
)

// Replace gives the file at path the content of r, atomically and durably: a
// reader, or the next boot, finds the old content or the new. An existing file
// keeps its permissions, and a new one is private. A crash can leave a
// temporary file beside it, named as path plus digits. Most errors keep only the
// text of the system's.
func Replace(path string, r io.Reader) error {
	if err := anywhere.do(seam.Rename, path, func() error { return atomic.WriteFile(path, r) }); err != nil {
		return err
	}
	return SyncName(path)
}
