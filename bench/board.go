//go:build linux

package main

import (
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
	"golang.org/x/sys/unix"
)

// board is memory that a trial shares with its agents. It is on no file system,
// so using it costs every contender the same few nanoseconds.
type board struct {
	*words
	file *os.File
}

type words struct {
	holders    atomic.Int64 // of the contended key, each by its weight
	releasedAt atomic.Int64
	startedAt  atomic.Int64 // the first grant of a contest
	churned    atomic.Int64 // grants to goroutines that churn
	over       atomic.Bool  // agents may now exit while they are counted as holders
}

func openBoard(inherited bool) *board {
	const firstExtraFile, size = 3, int(unsafe.Sizeof(words{}))
	fd := firstExtraFile
	if !inherited {
		fd = must(unix.MemfdCreate("board", unix.MFD_CLOEXEC))
		check(unix.Ftruncate(fd, int64(size)))
	}
	memory := must(unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	return &board{(*words)(unsafe.Pointer(&memory[0])), os.NewFile(uintptr(fd), "board")}
}

const writerWeight = 1 << 32

func weight(mode lockdir.Mode) int64 {
	if mode == store.Exclusive {
		return writerWeight
	}
	return 1
}

const overlap = "exclusion failed: more holders than the mode allows"

// enter counts in a new holder, and fails the trial if the mode does not allow it.
func (b *board) enter(mode lockdir.Mode) {
	limit := int64(writerWeight)
	if mode.Slots() > 0 {
		limit = int64(mode.Slots())
	}
	total := b.holders.Add(weight(mode))
	if total > limit {
		panic(overlap)
	}
}

// leave counts out a holder that is about to release, or to be killed.
func (b *board) leave(mode lockdir.Mode) { b.holders.Add(-weight(mode)) }

// pass is a writer that enters and leaves at once.
func (b *board) pass() {
	b.enter(store.Exclusive)
	b.leave(store.Exclusive)
}

// handOver is leave, and starts the clock of a hand-off.
func (b *board) handOver(mode lockdir.Mode) {
	b.leave(mode)
	b.releasedAt.Store(int64(now()))
}
