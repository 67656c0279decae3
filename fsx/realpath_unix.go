//go:build unix

package fsx

import "path/filepath"

func realPath(path string) (string, error) { return filepath.EvalSymlinks(path) }
