package testproc

import (
	"io/fs"
	"os"
)

// Entries returns the paths of all that is under dir, relative to it, with slashes
// and in order. It passes over what vanishes meanwhile.
func Entries(dir string) (paths []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != "." {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
