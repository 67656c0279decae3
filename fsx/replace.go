package fsx

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/lockdir/lockdir/internal/seam"
)

// Replace gives the file at path the content of r, atomically and durably: a
// reader, or the next boot, finds the old content or the new. An existing file
// keeps its permissions, and a new one is private. A crash can leave a
// temporary file beside it, named as path plus digits.
func Replace(path string, r io.Reader) error {
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	err = errors.Join(fill(temp, path, r), temp.Close())
	if err == nil {
		err = Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // the first error says more
		return err
	}
	return SyncName(path)
}

// fill makes temp ready to take the place of path.
func fill(temp *os.File, path string, r io.Reader) error {
	if _, err := io.Copy(temp, r); err != nil {
		return err
	}
	old, err := os.Stat(path)
	if err == nil {
		err = temp.Chmod(old.Mode())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return Sync(temp)
}

// Rename puts the file at source in the place of path, in one step. Windows refuses
// that while a program has either open, so there it keeps trying for two seconds.
func Rename(source, path string) error {
	return anywhere.do(seam.Rename, path, func() error { return replaceFile(source, path) })
}
