package fence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/boot"
	"github.com/lockdir/lockdir/internal/seam"
)

// words is the fence file, in the host's byte order. The three numbers only
// rise, by compare-and-swap, so a frozen process blocks nobody.
//
// No token above durable is given out, and durable never exceeds a value of
// reserved that is on the disk. After power loss, reserved is therefore at
// least every token given out, whatever else was lost.
type words struct {
	magic    atomic.Uint64
	boot     atomic.Uint64 // the boot, and the copy of the file, in which last can be trusted
	last     atomic.Uint64
	reserved atomic.Uint64
	durable  atomic.Uint64
	stamp    atomic.Uint64 // when a token was last drawn; see vouch
	_        uint64
	tail     atomic.Uint64 // magic again: a file cut short reads as zeros from there on
}

const (
	fileSize = int(unsafe.Sizeof(words{}))
	magic    = 0x3165636e65666c00 // "\x00lfence1" on a little-endian host

	// A reservation is skipped after a reboot, which takes the counter ahead of
	// the clock by as many microseconds. So they start small, and grow only in
	// a process that uses them up.
	firstBlock = 1 << 10
	maxBlock   = 1 << 20
)

// ErrDamaged means that a fence file cannot be trusted to give a higher token.
var ErrDamaged = errors.New("fence file is damaged")

// Counter gives out rising tokens from a fence file, which any number of
// processes can share. Tokens rise across kills, power loss and a clock set
// back. A new file starts from the clock in microseconds, so they also rise
// across its deletion, and the restoring of an old copy, unless the clock is
// behind the last token.
//
// It is safe for concurrent use, except for Close.
type Counter struct {
	path    string
	id      fsx.FileID
	file    *os.File // the mapping closes it
	mapping *fsx.Mapping
	block   atomic.Uint64
	stamp   atomic.Uint64 // the last that this Counter wrote
}

// OpenCounter opens the fence file name in dir, and creates it if it is
// missing. The caller may close dir afterwards.
func OpenCounter(dir *fsx.Dir, name string) (*Counter, error) {
	f, err := dir.Open(name, os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		blank := make([]byte, fileSize)
		binary.NativeEndian.PutUint64(blank, magic)
		binary.NativeEndian.PutUint64(blank[fileSize-8:], magic)
		if f, err = dir.Publish(name, blank, fsx.Sync); err == nil {
			err = f.Close()
		}
		if err == nil || errors.Is(err, fs.ErrExist) {
			f, err = dir.Open(name, os.O_RDWR)
		}
	}
	if err != nil {
		return nil, err
	}
	c := &Counter{path: dir.Join(name), file: f}
	c.block.Store(firstBlock)
	info, err := c.mapFile()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if err := c.touch(func(w *words) error { w.enterBoot(info); return nil }); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Counter) mapFile() (fsx.Info, error) {
	info, err := fsx.Identify(c.file)
	if err != nil {
		return info, err
	}
	if info.Size != int64(fileSize) {
		return info, c.damaged()
	}
	c.id = info.ID
	c.mapping, err = fsx.Map(c.file, fileSize)
	return info, err
}

// enterBoot moves the counter past whatever an earlier boot may have given out.
// It also starts a new file. The clock is read only now that the file is in
// place: a creator may have stalled while another file came and went.
func (w *words) enterBoot(file fsx.Info) {
	var this uint64
	if id := boot.ID(); id != "" {
		hash := fnv.New64a()
		// A copy, such as a restored backup, is as far behind as another boot.
		// The text is part of the format, as every release must get the same hash.
		device, number := file.ID.Numbers()
		_, _ = fmt.Fprintf(hash, "%s{%d %d}", id, device, number)
		this = hash.Sum64()
	}
	if this == 0 || w.boot.Load() != this {
		w.skipAhead()
		w.stamp.Store(freshStamp(file))
		w.boot.Store(this)
	}
}

// Next returns a token higher than all that this file gave before the call.
func (c *Counter) Next() (token Token, err error) {
	err = c.touch(func(w *words) error {
		for again := false; ; {
			// Loaded first, so that the swap fails if the file is restored after vouch.
			last := w.last.Load()
			if err := c.vouch(w, false); err != nil {
				return err
			}
			if last >= w.durable.Load() {
				if err := c.reserve(w, again); err != nil {
					return err
				}
				again = true
			} else if w.last.CompareAndSwap(last, last+1) {
				token = Token(last + 1)
				return nil
			}
		}
	})
	if err != nil {
		return 0, err
	}
	return token, nil
}

// reserve makes the next block of tokens safe to give out. It is told if the same
// draw has done so before.
func (c *Counter) reserve(w *words, again bool) error {
	last := w.last.Load()
	if last >= uint64(MaxToken) {
		return fmt.Errorf("fence file %s has given out its last token", c.path)
	}
	block := c.block.Load()
	c.block.Store(min(4*block, maxBlock))
	limit := min(last+block, uint64(MaxToken))
	raise(&w.reserved, limit)
	if err := c.mapping.Sync(); err != nil {
		return err
	}
	if w.durable.Load() == 0 {
		// The file may be new, any directory above it too, and their creator dead.
		for path := c.path; path != filepath.Dir(path); path = filepath.Dir(path) {
			if err := fsx.SyncName(path); err != nil && (path == c.path || !cannotSync(err)) {
				return err
			}
		}
	}
	// On some systems the sync itself changes the file's time, which must not make
	// a draw go round for ever.
	err := c.vouch(w, again)
	if w.reserved.Load() >= limit { // unless an old copy has undone it
		raise(&w.durable, limit)
	}
	return err
}

// cannotSync is true of a directory far above ours that is unreadable, or on a
// file system with nothing to sync.
func cannotSync(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) ||
		errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS)
}

func raise(word *atomic.Uint64, to uint64) {
	for {
		if old := word.Load(); old >= to || word.CompareAndSwap(old, to) {
			return
		}
	}
}

// touch runs use on the mapped file, if it is sound. A file that is cut short
// meanwhile faults, which becomes an error.
func (c *Counter) touch(use func(*words) error) (err error) {
	if err := seam.Before(seam.Draw, c.path, ""); err != nil {
		return &fs.PathError{Op: string(seam.Draw), Path: c.path, Err: err}
	}
	if c.mapping.Bytes == nil {
		return &fs.PathError{Op: string(seam.Draw), Path: c.path, Err: fs.ErrClosed}
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface {
			runtime.Error
			Addr() uintptr
		}:
			err = c.damaged()
		default:
			panic(r)
		}
	}()
	w := (*words)(unsafe.Pointer(&c.mapping.Bytes[0]))
	// In this order, so that a rival's reservation cannot look like damage.
	durable, reserved := w.durable.Load(), w.reserved.Load()
	if w.magic.Load() != magic || w.tail.Load() != magic || durable > reserved || Token(max(reserved, w.last.Load())) > MaxToken {
		return c.damaged()
	}
	if err := use(w); err != nil || w.tail.Load() == magic {
		return err
	}
	return c.damaged()
}

func (c *Counter) damaged() error {
	return fmt.Errorf("%w: %s: if it is lockdir's, check that the clock is right, then delete the file, and tokens go on from the clock", ErrDamaged, c.path)
}

// InPlace reports whether the file is still at the path where it was opened. If
// not, others draw from another file: discard the last token, and open it again.
func (c *Counter) InPlace() (bool, error) { return fsx.Names(c.path, c.id) }

// Close closes the file.
func (c *Counter) Close() error { return c.mapping.Close() }
