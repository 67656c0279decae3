package marks

import (
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/lockdir/lockdir/internal/seam"
)

func (m Mark) finishIndex() int { return firstFinish + 2*int(m.slot%finishes) }

// wakeups is the word to sleep on. It changes before each wake-up, so that one which
// comes just before the sleep is not lost.
//
// It must not touch the mapping, which may fault. Indexing t.words would, to check for nil.
func (t *Table) wakeups(m Mark) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Add(unsafe.Pointer(t.words), 8*(m.finishIndex()+1)))
}

// Promise says that the lock file's owner will call Finish or Wake when that goes, if it
// is wanted. A process that uses another table, or none, makes no such promise.
func (t *Table) Promise(m Mark) {
	if t != nil {
		t.access(m.finishIndex(), func(word *atomic.Uint64) { word.Store(^m.value) })
	}
}

// Promised reports whether Promise has certainly been called, and Finish not yet.
func (t *Table) Promised(m Mark) bool {
	value, ok := t.peek(m.at, m.finishIndex())
	return ok && m.is(^value)
}

// Finish says that the lock file will never be a claim again, and wakes whoever sleeps
// on it. That stays true for ever, so it is never cleared, and any other may overwrite it.
func (t *Table) Finish(m Mark) {
	t.change(seam.Finish, m.at, m.finishIndex(), func(word *atomic.Uint64) {
		word.Store(m.value)
		t.wake(m)
	})
}

// Finished reports whether Finish has certainly been called.
func (t *Table) Finished(m Mark) bool {
	value, ok := t.peek(m.at, m.finishIndex())
	return ok && m.is(value)
}

// Wake wakes whoever sleeps on the lock file, and says nothing.
func (t *Table) Wake(m Mark) {
	if t != nil && t.mapping != nil {
		t.access(m.finishIndex(), func(*atomic.Uint64) { t.wake(m) })
	}
}

func (t *Table) wake(m Mark) {
	t.wakeups(m).Add(1)
	futexWake(t.wakeups(m))
}

// Listen returns a function that sleeps until the next Finish or Wake from now on, or
// for limit at most, and reports whether it was woken. It takes a thread, and needs
// [CanSleep].
func (t *Table) Listen(m Mark) (sleep func(limit time.Duration) (woken bool)) {
	count := func() (n uint32) {
		t.access(m.finishIndex(), func(*atomic.Uint64) { n = t.wakeups(m).Load() })
		return n
	}
	before := count()
	woken := func() bool { return count() != before }
	return func(limit time.Duration) bool {
		if await := seam.Awaiter(); await != nil {
			await(filepath.Join(m.at.dir, m.at.name), woken, limit)
		} else {
			futexWait(t.wakeups(m), before, limit)
		}
		return woken()
	}
}
