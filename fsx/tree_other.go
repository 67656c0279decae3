//go:build unix && !linux && !darwin

package fsx

import "os"

func (d *Dir) moveDir(name, source string) error { return d.moveDirIfAbsent(name, source) }

func sendToDrive(f *os.File) error { return f.Sync() }
