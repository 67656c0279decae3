package fsx

import (
	"github.com/lockdir/lockdir/internal/seam"
)

// Rename puts the file at source in the place of path, in one step. Windows refuses
// that while a program has either open, so there it keeps trying for two seconds.
func Rename(source, path string) error {
	return anywhere.do(seam.Rename, path, func() error { return replaceFile(source, path) })
}
