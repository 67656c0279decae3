//go:build !lockdir_portable

package fsx

import (
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

var listBuffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// list rewinds the open directory, which costs half of opening it again.
func (d *Dir) list() (names []string, err error) {
	if _, err := unix.Seek(d.handle, 0, io.SeekStart); err != nil {
		return nil, err
	}
	buf := listBuffers.Get().(*[16 << 10]byte)
	defer listBuffers.Put(buf)
	for {
		n, err := unix.Getdents(d.handle, buf[:])
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}
