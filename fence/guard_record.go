package fence

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/leftover"
	"github.com/lockdir/lockdir/internal/seam"
)

// record is the content of a guard's file. It is overwritten in place, because the
// kernel lock belongs to the file. It has a fixed size within one disk sector, so
// power loss leaves the old record or the new; and if a disk tears it all the
// same, the checksum shows that.
type record struct {
	token Token
	// synced says that token is on the disk. Without it, a writer killed just
	// before its sync would let the next with the same token skip that too.
	synced bool
}

const recordLayout = "lockdir guard 1\ntoken %16d\nsynced %5t\n"

func (r record) encode() []byte {
	text := fmt.Appendf(nil, recordLayout, r.token, r.synced)
	return fmt.Appendf(text, "crc32 %08x\n", crc32.ChecksumIEEE(text))
}

// openOrCreate opens a record. A new one appears whole, so an empty file is damage.
func openOrCreate(dir *fsx.Dir, name string) (*os.File, error) {
	f, err := dir.Open(name, os.O_RDWR)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	// No prune comes to this directory, so creators clear up after the dead ones.
	leftover.Sweep(dir, filename.TempPrefix)
	lockAndSync := func(f *os.File) error { return errors.Join(fsx.Lock(f), fsx.Sync(f)) }
	f, err = dir.Publish(name, record{}.encode(), lockAndSync)
	if err == nil {
		err = fsx.Unlock(f)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return dir.Open(name, os.O_RDWR)
}

func readRecord(f *os.File) (record, error) {
	text, err := fsx.Read(f, 512)
	if err != nil {
		return record{}, err
	}
	var r record
	_, err = fmt.Sscanf(string(text), recordLayout, &r.token, &r.synced)
	if err != nil || !bytes.Equal(text, r.encode()) {
		return record{}, fmt.Errorf("%w: %s is not a guard's record: if it was one, stop every process that may have an old token, then delete it", ErrDamaged, f.Name())
	}
	return r, nil
}

func writeRecord(f *os.File, r record) error {
	if err := seam.Before(seam.Write, f.Name(), ""); err != nil {
		return &fs.PathError{Op: string(seam.Write), Path: f.Name(), Err: err}
	}
	_, err := f.WriteAt(r.encode(), 0)
	return err
}

// admit returns nil once token is the newest in the locked record f, and would
// still be after power loss.
func admit(f *os.File, token Token) error {
	last, err := readRecord(f)
	switch {
	case err != nil:
		return err
	case token < last.token:
		return fmt.Errorf("%w %d: %s has accepted %d", ErrStale, token, f.Name(), last.token)
	case token == last.token && last.synced:
		return nil
	case last.token == 0:
		// The file is new, and its creator may be dead.
		if err := fsx.SyncName(f.Name()); err != nil {
			return err
		}
	}
	// An equal token is written again too: a sync that failed may have dropped it.
	if err := writeRecord(f, record{token: token}); err != nil {
		return err
	}
	if err := fsx.Sync(f); err != nil {
		return err
	}
	return writeRecord(f, record{token: token, synced: true})
}
