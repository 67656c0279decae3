//go:build linux

package main

import "time"

// comparisons is the work that is shown beside the peers, and has no target.
func comparisons() []experiment {
	return []experiment{
		{name: "Uncontended lease, `InMemory`", work: uncontended, ours: inMemory, window: 100 * ms,
			rows: []row{beside(elapsed, weighted)}},
		{name: "1,000 goroutines on one key, `InMemory`", work: goroutines, ours: inMemory, n: 1000, window: 200 * ms,
			rows: named(beside(rate, weighted))},
		{name: "`Unordered`, 8 processes, 100 µs holds", work: processes(100 * time.Microsecond), ours: unordered, n: 8,
			window: 400 * ms, rows: named(beside(rate, blocking))},
		{name: "A waiter, while the holder is busy with other keys", work: waiterCPU(true), window: time.Second,
			rows: named(beside(cpuShare))},
		{name: "`lockdir run k -- true` after a wait, from release to exit", work: runAfterWait, window: 400 * ms,
			runsCommands: true, rows: []row{beside(elapsed, flockCommand)}},
		{name: "Memory of a held lease", work: heldMemory, n: 1000, rows: []row{beside(heap, blocking)}},
		{name: "Memory of a waiting goroutine, less the goroutine itself", work: waiterMemory, n: 1000, rows: []row{beside(heap)}},
	}
}
