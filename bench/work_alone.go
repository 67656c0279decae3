//go:build linux

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/lockdir/lockdir/store"
)

func uncontended(t *trial) { t.repeat(t.handle(key, store.Exclusive).cycle) }

// besideBusyReaders times a shared lease while N other processes do nothing but
// take and release theirs.
func besideBusyReaders(t *trial) {
	for _, a := range t.hire(t.N) {
		a.call(order{Verb: churn, Mode: store.Shared, Goroutines: 1})
	}
	t.awaitChurn()
	t.repeat(t.handle(key, store.Shared).cycle)
	t.awaitChurn() // They must still be at it.
}

func nowAndThen(t *trial) {
	take := t.handle(key, store.Exclusive)
	t.sample(func() time.Duration { return afterPause(take.cycle) })
}

// afterQuiet times a lease in each of N directories that were last used a whole
// window ago.
func afterQuiet(t *trial) {
	handles := make([]handle, t.N)
	for i := range handles {
		handles[i] = t.fork().handle(key, store.Exclusive)
		handles[i].cycle()
	}
	nap(t.window)
	var times []time.Duration
	for _, take := range handles {
		times = append(times, afterPause(take.cycle))
	}
	t.Figures[elapsed] = float64(quantile(times, 0.5))
}

// newKeyUser returns a function that takes and releases another key at each call.
func (t *trial) newKeyUser() func() {
	used := 0
	return func() {
		used++
		t.handle(otherKey(used), store.Exclusive).cycle()
	}
}

func newKeysNowAndThen(t *trial) {
	// A Locker keeps the directories of its last keys, so its first keys remove none.
	const warmUp = 300
	next := t.newKeyUser()
	for range warmUp {
		next()
	}
	t.sample(func() time.Duration { return afterPause(next) })
}

// holderCPU measures a process that holds N keys and does nothing else.
func holderCPU(t *trial) {
	held := t.takeAll(otherKeys(t.N), store.Exclusive)
	runtime.GC() // Collecting what the grants left is no cost of holding.
	t.Figures[cpuShare] = coreShare(os.Getpid(), func() { nap(t.idleWindow()) })
	runtime.KeepAlive(held)
}

// newKeys times keys that are each used once, and counts what they add to the
// directory.
func newKeys(t *trial) {
	next := t.newKeyUser()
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
