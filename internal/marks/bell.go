package marks

import (
	"hash/fnv"
	"sync/atomic"

	"github.com/lockdir/lockdir/internal/seam"
)

// Bell is a key's two counters. Only their changes mean anything.
type Bell struct {
	table *Table
	at    place
	index int
}

// Bell returns the bell of the key whose directory has the given path and name.
func (t *Table) Bell(dir, keyName string) Bell {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(keyName))
	return Bell{table: t, at: place{dir: dir}, index: firstBell + 2*int(hash.Sum32()%bells)}
}

func increment(word *atomic.Uint64) { word.Add(1) }

// Ring says that a lock file has been made, and reports whether it could.
func (b Bell) Ring() bool { return b.table.change(seam.Ring, b.at, b.index, increment) }

// Rings returns the count of rings, and false if that cannot be read.
func (b Bell) Rings() (uint64, bool) { return b.table.peek(b.at, b.index) }

// Want says that somebody has posted a ticket, or is about to sleep until a lock file
// goes. If it fails, a hot key is kept from them until its lock file has had its time.
func (b Bell) Want() { b.table.change(seam.Want, b.at, b.index+1, increment) }

// Wants returns the count of wants, and false if that cannot be read.
func (b Bell) Wants() (uint64, bool) { return b.table.peek(b.at, b.index+1) }
