package fsx

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/lockdir/lockdir/internal/seam"
)

// Mapping is the start of a file as memory that every process which maps it
// shares. Touching Bytes faults if the file has been cut short, or the disk refuses the
// page, so do that inside [Mapping.Access].
type Mapping struct {
	Bytes []byte
	file  *os.File
}

// Map maps the first size bytes of f for reading and writing. On success the
// mapping owns f.
func Map(f *os.File, size int) (*Mapping, error) {
	m := &Mapping{file: f}
	err := anywhere.do(seam.Map, f.Name(), func() (err error) {
		m.Bytes, err = mmap(f, size)
		return err
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Access runs use, which reads or writes Bytes, and reports false if that faulted.
func (*Mapping) Access(use func()) (ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface {
			runtime.Error
			Addr() uintptr
		}:
			ok = false
		default:
			panic(r)
		}
	}()
	use()
	return true
}

// Sync returns when all that was written to the memory is on the disk.
func (m *Mapping) Sync() error {
	return anywhere.do(seam.Sync, m.file.Name(), func() error {
		if err := msync(m.Bytes); err != nil {
			return err
		}
		return m.file.Sync()
	})
}

// Close unmaps the memory and closes the file.
func (m *Mapping) Close() error {
	memory := m.Bytes
	m.Bytes = nil
	if memory == nil {
		return os.ErrClosed
	}
	return errors.Join(munmap(memory), m.file.Close())
}
