//go:build unix

package chaos

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	processes  = 6
	goroutines = 3 // in each process
	hotKeys    = 3
	slots      = 2

	// The pool is one more key. It has so many slots that its waiters go their own way,
	// and each process has yet more goroutines, so that some of those wait in memory.
	poolKey        = hotKeys
	allKeys        = hotKeys + 1
	poolSlots      = 17
	poolGoroutines = 24
)

func slotsOf(key int) int {
	if key == poolKey {
		return poolSlots
	}
	return slots
}

// kind is a way to hold a key, as the judge knows it.
type kind int

const (
	exclusive kind = iota
	shared
	upgradable
	slotted
	upgraded
	kinds
)

func (k kind) String() string {
	return [...]string{"exclusive", "shared", "upgradable", "slots", "upgraded"}[k]
}

// board is memory that the driver and all workers share. Unlike a message, what is
// written there is not lost with a killed process. Its zero value is the start.
type board struct {
	ledger

	grants, busy, cancelled atomic.Int64
	byKind                  [kinds]atomic.Int64
	highest                 [allKeys][kinds]atomic.Uint64 // the token record
	byWorker                [processes]atomic.Int64

	resumed    atomic.Int64 // claims with the idle file of an earlier request
	stoodBy    atomic.Int64 // claims with a file that a waiter had prepared
	unlisted   atomic.Int64 // grants to either, on an earlier listing
	turnedAway atomic.Int64 // how often the deaf worker was refused the marks file
	poolFull   atomic.Int64 // grants of the pool's last slot

	paused, over atomic.Bool
	workers      [processes]struct {
		doomed atomic.Bool           // the driver is killing it
		active atomic.Int32          // goroutines between a request and its release
		inside [allKeys]atomic.Int32 // goroutines that may have the judge's locks
	}
}

func openBoard(arena string) (b *board, unmap func() error, err error) {
	const size = unsafe.Sizeof(board{})
	f, err := os.OpenFile(filepath.Join(arena, "board"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	memory, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err := errors.Join(err, f.Truncate(int64(size)), f.Close()); err != nil {
		return nil, nil, err
	}
	return (*board)(unsafe.Pointer(&memory[0])), func() error { return unix.Munmap(memory) }, nil
}

// forget wipes the marks of a worker that has been reaped.
func (b *board) forget(worker int) {
	w := &b.workers[worker]
	w.active.Store(0)
	for key := range w.inside {
		w.inside[key].Store(0)
	}
	w.doomed.Store(false)
}

// dyingIn reports whether a worker that is being killed may have the judge's locks
// on key.
func (b *board) dyingIn(key int) bool {
	for i := range b.workers {
		if w := &b.workers[i]; w.doomed.Load() && w.inside[key].Load() > 0 {
			return true
		}
	}
	return false
}
