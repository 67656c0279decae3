//go:build linux

package main

import (
	"io/fs"
	"path/filepath"
	"runtime"

	"github.com/lockdir/lockdir/store"
)

func uncontended(t *trial) { t.repeat(t.handle(key, store.Exclusive).cycle) }

// newKeys times keys that are each used once, and counts what they add to the
// directory.
func newKeys(t *trial) {
	used := 0
	next := func() {
		used++
		t.handle(otherKey(used), store.Exclusive).cycle()
	}
	next()
	t.closeLocks()
	before := t.countEntries()
	t.repeat(next)
	t.closeLocks()
	t.Figures[entries] = t.countEntries() - before
}

// distinctKeys measures all that is kept after N keys, with the Locker still open.
func distinctKeys(t *trial) {
	for i := range t.N {
		t.handle(otherKey(i), store.Exclusive).cycle()
	}
	t.Figures[heap], t.Figures[entries] = liveHeap(), t.countEntries()
}

func (t *trial) countEntries() (n float64) {
	check(filepath.WalkDir(t.Dir, func(_ string, _ fs.DirEntry, err error) error {
		n++
		return err
	}))
	return n
}

// liveHeap leaves out stacks.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func heldMemory(t *trial) {
	keys := otherKeys(t.N)
	t.handle(key, store.Exclusive).cycle()
	before := liveHeap()
	held := t.takeAll(keys, store.Exclusive)
	t.Figures[heap] = (liveHeap() - before) / float64(t.N)
	releaseAll(held)
	runtime.KeepAlive(keys)
}

// waiterMemory compares goroutines that wait for the key with the same
// goroutines waiting for a channel.
func waiterMemory(t *trial) {
	release := t.holdKey()
	gate := make(chan struct{})
	done := t.launch(func(_ int, take handle) {
		<-gate
		take.cycle()
		runtime.KeepAlive(take) // or it would count only before
	})
	before := liveHeap()
	close(gate)
	t.awaitWaiters()
	t.Figures[heap] = (liveHeap() - before) / float64(t.N)
	release()
	done.Wait()
}
