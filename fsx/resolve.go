package fsx

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Resolve returns path made absolute and free of symbolic links, so that it
// keeps its meaning after a chdir or after a link is repointed. The end of the
// path need not exist: the result is the same once it does.
func Resolve(path string) (string, error) {
	const maxDanglingLinks = 40
	return resolve(path, maxDanglingLinks)
}

func resolve(path string, links int) (string, error) {
	const slash = string(filepath.Separator)
	resolved, err := realPath(path)
	if err == nil {
		return absolute(resolved)
	}
	// Split, unlike Dir, leaves "link/.." for the system to read.
	dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), slash))
	if !errors.Is(err, fs.ErrNotExist) || name == "" || path == "." {
		return "", err
	}
	parent, err := resolve(cmp.Or(dir, "."), links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, name)
	target, notLink := os.Readlink(path)
	switch {
	case notLink != nil:
		return path, nil
	case links == 0:
		return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
	case !filepath.IsAbs(target):
		target = parent + slash + target
	}
	return resolve(target, links-1)
}

func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	// The working directory may be spelled with links of its own, which would
	// give a leading ".." the wrong meaning.
	wd, err := os.Getwd()
	if err == nil {
		wd, err = filepath.EvalSymlinks(wd)
	}
	return filepath.Join(wd, path), err
}
