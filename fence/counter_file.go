package fence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unsafe"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
)

// ErrDamaged means that a fence file cannot be trusted to give a higher token.
var ErrDamaged = errors.New("fence file is damaged")

const fileSize = int(unsafe.Sizeof(words{}))

// counterFile is a fence file that is mapped into memory.
type counterFile struct {
	path    string
	id      fsx.FileID
	open    *os.File // the mapping closes it
	mapping *fsx.Mapping
}

func openCounterFile(dir *fsx.Dir, name string) (*counterFile, error) {
	open, err := dir.Open(name, os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createCounterFile(dir, name); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		open, err = dir.Open(name, os.O_RDWR)
	}
	if err != nil {
		return nil, err
	}
	f := &counterFile{path: dir.Join(name), open: open}
	f.id, err = f.identify()
	if err == nil {
		f.mapping, err = fsx.Map(open, fileSize)
	}
	if err != nil {
		return nil, errors.Join(err, open.Close())
	}
	return f, nil
}

func createCounterFile(dir *fsx.Dir, name string) error {
	blank := make([]byte, fileSize)
	binary.NativeEndian.PutUint64(blank, magic)
	binary.NativeEndian.PutUint64(blank[fileSize-8:], magic)
	created, err := dir.Publish(name, blank, fsx.Sync)
	if err != nil {
		return err
	}
	return created.Close()
}

// identify also checks the file's size.
func (f *counterFile) identify() (fsx.FileID, error) {
	info, err := fsx.Identify(f.open)
	if err == nil && info.Size != int64(fileSize) {
		err = f.damaged()
	}
	return info.ID, err
}

// touch runs use on the mapped words, if they are sound. A fault in that memory
// becomes an error.
func (f *counterFile) touch(use func(*words) error) (err error) {
	if f.mapping.Bytes == nil {
		return &fs.PathError{Op: string(seam.Draw), Path: f.path, Err: fs.ErrClosed}
	}
	if ok := f.mapping.Access(func() { err = f.checked(use) }); !ok {
		return f.explainFault()
	}
	return err
}

func (f *counterFile) checked(use func(*words) error) error {
	w := (*words)(unsafe.Pointer(&f.mapping.Bytes[0]))
	if !w.sound() {
		return f.damaged()
	}
	if err := use(w); err != nil {
		return err
	}
	if w.tail.Load() != magic { // It was cut short meanwhile.
		return f.damaged()
	}
	return nil
}

// explainFault finds out why the mapping faulted. Either the file was cut short, or
// the file system refused the page, as a full one does if it copies on write. A
// fault carries no reason, so the first word, which never changes, is written again
// by a call that gives one.
func (f *counterFile) explainFault() error {
	if _, err := f.identify(); err != nil {
		return err
	}
	if _, err := f.open.WriteAt(binary.NativeEndian.AppendUint64(nil, magic), 0); err != nil {
		return err
	}
	return fmt.Errorf("fence file %s could not be changed just now: its disk may be full or failing", f.path)
}

func (f *counterFile) damaged() error {
	return fmt.Errorf("%w: %s: if it is lockdir's, check that the clock is right, then delete the file, and tokens go on from the clock", ErrDamaged, f.path)
}
