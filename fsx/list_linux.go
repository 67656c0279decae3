//go:build !lockdir_portable

package fsx

import (
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

var listBuffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// list rewinds the open directory, which costs half of opening it again. Even the
// first listing must rewind: btrfs fixes the end of a listing when the directory is
// opened or rewound, and leaves out every entry that was made since.
func (d *Dir) list() (names []string, err error) {
	d.listings++
	if d.listings == 2 {
		// Each listing after a change would write the access time. Only the
		// directory's owner may turn that off.
		_, _ = unix.FcntlInt(uintptr(d.handle), unix.F_SETFL, unix.O_NOATIME)
	}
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
