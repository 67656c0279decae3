// Package marks is the marks file: a table of words in the lock directory, which all
// its users share through a memory mapping. It lets a lock file exist without being a
// claim, which spares making and removing one for each lease.
//
//   - A mark says that one lock file is idle.
//   - A finish says that one request has been released, before its files have gone.
//   - A key's bell counts the lock files made for it.
//   - A key's wants count its tickets, and the sleeps on its lock files.
//
// Files and keys choose their words by a hash, and may collide. That costs speed alone,
// as does every failure here: a mark that cannot be set or read leaves a lock file
// looking like the holder that it always was. The file is never synced, since nothing
// in it means anything after a reboot.
package marks

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/boot"
	"github.com/lockdir/lockdir/internal/seam"
)

// The file is made of 64-bit words in the host's byte order. These are their indexes. All that
// a key used now and then touches lies in the first page.
const (
	magicWord = 0

	firstBell = 8 // Each bell is followed by its wants.
	bells     = 124

	firstFinish = firstBell + 2*bells // Each finish is followed by the word to sleep on.
	finishes    = 128

	firstTime = firstFinish + 2*finishes // Each time is followed by its check.
	times     = 256

	firstMark = firstTime + 2*times
	marks     = 2048

	words = firstMark + marks
	magic = 0x31736b72616d6c00 // "\x00lmarks1" on a little-endian host
)

// Table is an open marks file. A nil Table has no marks and sets none. All methods but
// Close are safe for concurrent use.
type Table struct {
	path string
	id   fsx.FileID
	// salt goes into every mark, so that a copy of the file, or the file in a later
	// boot, marks nothing. Two processes with different tables then believe none of each
	// other's marks, and so need not hear each other's bells.
	salt   string
	family uint64 // the top byte of every mark with that salt

	file    *os.File
	mapping *fsx.Mapping          // nil if it was opened only to read
	words   *[words]atomic.Uint64 // the mapping's memory

	mu     sync.Mutex // keeps Overwritten from running into Close
	closed bool
}

var errDamaged = errors.New("not a marks file")

// Open opens the marks file name in dir. It makes a new one in place of one that is
// missing or damaged, as it can be after power loss. It returns nil if it may not.
func Open(dir *fsx.Dir, name string) (*Table, error) {
	t, err := open(dir, name, os.O_RDWR)
	if errors.Is(err, errDamaged) {
		err = dir.Remove(name)
		if err == nil {
			err = fs.ErrNotExist
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		t, err = create(dir, name)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return t, err
}

func create(dir *fsx.Dir, name string) (*Table, error) {
	blank := make([]byte, 8*words)
	binary.NativeEndian.PutUint64(blank, magic)
	f, err := dir.Publish(name, blank, func(*os.File) error { return nil })
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	t, err := open(dir, name, os.O_RDWR)
	if errors.Is(err, errDamaged) {
		// It is as if the new file had been deleted, after which the caller starts again.
		return nil, fmt.Errorf("%w: %w", err, fs.ErrNotExist)
	}
	return t, err
}

// OpenExisting is Open for those who make no claim. It creates nothing, and returns nil
// if anything is amiss. With [os.O_RDONLY] the table can only be read.
func OpenExisting(dir *fsx.Dir, name string, flag int) *Table {
	t, _ := open(dir, name, flag)
	return t
}

func open(dir *fsx.Dir, name string, flag int) (*Table, error) {
	f, err := dir.Open(name, flag)
	if err != nil {
		return nil, err
	}
	t := &Table{path: dir.Join(name), file: f}
	if err := t.init(flag); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return t, nil
}

func (t *Table) init(flag int) error {
	info, err := fsx.Identify(t.file)
	if err != nil {
		return err
	}
	if first, _ := t.read(magicWord); info.Size != 8*words || first != magic {
		return fmt.Errorf("%s: %w", t.path, errDamaged)
	}
	device, number := info.ID.Numbers()
	t.id, t.salt = info.ID, seam.Salt(fmt.Sprintf("%s/%d/%d/", boot.ID(), device, number))
	t.family = uint64(sha256.Sum256([]byte(t.salt))[0]) << 56
	if flag == os.O_RDONLY {
		return nil
	}
	t.mapping, err = fsx.Map(t.file, 8*words)
	if err == nil {
		t.words = (*[words]atomic.Uint64)(unsafe.Pointer(&t.mapping.Bytes[0]))
	}
	return err
}

// Outdated reports whether the file has been removed, replaced or overwritten, so that
// the others use another or soon will.
func (t *Table) Outdated() bool {
	if t == nil {
		return false
	}
	there, err := fsx.Names(t.path, t.id)
	sound := t.access(magicWord, func(*atomic.Uint64) {})
	return err == nil && (!there || !sound)
}

// Close closes the file.
func (t *Table) Close() error {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	if t.mapping == nil {
		return t.file.Close()
	}
	return t.mapping.Close()
}

// place is what a word stands for, as the seam shows it to tests.
type place struct{ dir, name string }

// change runs use on a word, and reports false if that failed or the file is no longer sound.
func (t *Table) change(op seam.Op, at place, index int, use func(*atomic.Uint64)) bool {
	if t == nil || t.mapping == nil || seam.Before(op, at.dir, at.name) != nil {
		return false
	}
	return t.access(index, use)
}

func (t *Table) access(index int, use func(*atomic.Uint64)) bool {
	sound := false
	ok := t.mapping.Access(func() {
		use(&t.words[index])
		// A file that was emptied and filled again may have lost a ring or a mark.
		sound = t.words[magicWord].Load() == magic
	})
	return ok && sound
}

// peek returns a word, and false if it cannot be read.
func (t *Table) peek(at place, index int) (value uint64, ok bool) {
	if t == nil || seam.Before(seam.Peek, at.dir, at.name) != nil {
		return 0, false
	}
	if t.mapping == nil {
		return t.read(index)
	}
	ok = t.access(index, func(word *atomic.Uint64) { value = word.Load() })
	return value, ok
}

// read reads a word without the mapping.
func (t *Table) read(index int) (value uint64, ok bool) {
	var word [8]byte
	_, err := t.file.ReadAt(word[:], 8*int64(index))
	return binary.NativeEndian.Uint64(word[:]), err == nil
}
