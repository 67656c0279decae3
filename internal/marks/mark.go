package marks

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"

	"github.com/lockdir/lockdir/internal/seam"
)

// Mark names the words of one lock file. In another table than its own it is never set.
type Mark struct {
	at    place
	value uint64 // never zero; its top byte is the same for all marks with one salt
	slot  uint16
}

// Mark returns the mark of the lock file name, in the directory that has the given path
// and name. Two files share both word and value once in 2^66 times.
func (t *Table) Mark(dir, keyName, name string) Mark {
	if t == nil {
		return Mark{}
	}
	sum := sha256.Sum256([]byte(t.salt + keyName + "/" + seam.Hashed(name)))
	value := binary.LittleEndian.Uint64(sum[:])>>8 | t.family | 1
	return Mark{at: place{dir, name}, value: value, slot: binary.LittleEndian.Uint16(sum[8:])}
}

// is allows for the zero Mark, which a nil Table returns.
func (m Mark) is(word uint64) bool { return word == m.value && word != 0 }

func (m Mark) index() int { return firstMark + int(m.slot%marks) }

// Set says that the lock file is idle. Only its owner calls it. It reports false, and
// changes nothing, if another file's mark has the word.
func (t *Table) Set(m Mark) bool {
	set := false
	t.change(seam.Mark, m.at, m.index(), func(word *atomic.Uint64) {
		old := word.Load()
		// A mark with another salt is left from another boot, or another copy of the file.
		free := old == 0 || old>>56 != m.value>>56
		if free {
			set = word.CompareAndSwap(old, m.value)
		}
	})
	if set {
		seam.Marked(m.at.dir, m.at.name)
	}
	return set
}

// Clear undoes Set. If it reports false, the mark may still be set, or it was gone. An old
// copy over the file does that, and may have taken back rings too.
func (t *Table) Clear(m Mark) bool {
	cleared := false
	t.change(seam.Unmark, m.at, m.index(), func(word *atomic.Uint64) {
		cleared = word.CompareAndSwap(m.value, 0)
	})
	return cleared
}

// IsSet reports whether the lock file is certainly idle.
func (t *Table) IsSet(m Mark) bool {
	value, ok := t.peek(m.at, m.index())
	return ok && m.is(value)
}

// Overwritten reports whether the mark of a holder is set, as it can be only if an old
// copy has been written over the file. Unlike the other methods it may run beside Close.
func (t *Table) Overwritten(m Mark) bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	set := false
	if !t.closed {
		t.access(m.index(), func(word *atomic.Uint64) { set = word.Load() == m.value })
	}
	return set
}
