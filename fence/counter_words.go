package fence

import (
	"fmt"
	"hash/fnv"
	"sync/atomic"

	"github.com/lockdir/lockdir/fsx"
)

// words is the fence file, in the host's byte order. The numbers only rise, by
// compare-and-swap, so a frozen process blocks nobody.
//
// No token above durable is given out, and durable never exceeds a value of
// reserved that is on the disk. After power loss, reserved is therefore at
// least every token given out, whatever else was lost.
//
// Format 1 also allows a program that counts in steps of one. It knows an old copy
// of the file by identity and stamp, and then skips to reserved. This package only
// writes those two words, so that such a program sees no copy where there is none.
type words struct {
	magic    atomic.Uint64
	identity atomic.Uint64 // a hash of the boot and the file's inode
	last     atomic.Uint64
	reserved atomic.Uint64
	durable  atomic.Uint64
	stamp    atomic.Uint64 // when the file was last written
	boot     atomic.Uint64 // a hash of the boot in which last can be trusted
	tail     atomic.Uint64 // magic again: a file cut short reads as zeros from there on
}

const magic = 0x3165636e65666c00 // "\x00lfence1" on a little-endian host

// sound reports whether the words could have been written by a Counter.
func (w *words) sound() bool {
	// In this order, so that a rival's reservation cannot look like damage.
	durable := w.durable.Load()
	reserved := w.reserved.Load()
	return w.magic.Load() == magic && w.tail.Load() == magic &&
		durable <= reserved && Token(max(reserved, w.last.Load())) <= MaxToken
}

// enterBoot moves last past whatever an earlier boot may have given out. An empty
// boot is unknown, and so may always be a new one.
func (w *words) enterBoot(boot string, file fsx.FileID) {
	// Loaded first: a rival may enter this boot and reserve at any moment, and there
	// is no need to skip that reservation.
	reserved := w.reserved.Load()
	if boot == "" || w.boot.Load() != hash(boot) {
		raise(&w.last, reserved)
	}
	w.catchUp(clock())
	if boot != "" {
		// The text is part of the format, as every release must get the same hash.
		device, number := file.Numbers()
		w.identity.Store(hash(fmt.Sprintf("%s{%d %d}", boot, device, number)))
		w.boot.Store(hash(boot))
	}
}

func hash(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // A hash never fails.
	return h.Sum64()
}

// draw takes the next token, which may not be reserved yet. If there is none left,
// it changes nothing and returns a number above MaxToken.
func (w *words) draw(now uint64) uint64 {
	for {
		last := w.last.Load()
		token := max(last+1, now)
		if token > uint64(MaxToken) {
			return token
		}
		won := w.last.CompareAndSwap(last, token)
		if won {
			raise(&w.stamp, now)
			return token
		}
	}
}

// catchUp stamps a write that is no draw. A fresh stamp says that last is up to
// date, so that is made true first.
func (w *words) catchUp(now uint64) {
	raise(&w.last, now-1)
	raise(&w.stamp, now)
}

func raise(word *atomic.Uint64, to uint64) {
	// If the swap fails, somebody else has raised the word, perhaps not far enough.
	for old := word.Load(); old < to; old = word.Load() {
		word.CompareAndSwap(old, to)
	}
}
