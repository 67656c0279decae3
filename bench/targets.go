//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"
)

const ms = time.Millisecond

// waitingPeers are all the peers that can wait for another process.
var waitingPeers = []*contender{blocking, lockedFile, polling1, polling10, nightlyone}

// versus is a row whose ratio to the peer has a target.
func versus(m metric, peer *contender, target float64) row {
	return row{metric: m, peers: []*contender{peer}, target: &target}
}

// beside is rows that have no target.
func beside(m metric, peers ...*contender) (rows []row) {
	for _, peer := range peers {
		rows = append(rows, row{metric: m, peers: []*contender{peer}})
	}
	return rows
}

// below is a row whose figure itself has a target.
func below(m metric, limit float64) row { return row{metric: m, target: &limit} }

// named adds their metric to the rows' titles.
func named(rows ...row) []row {
	for i := range rows {
		rows[i].detail = string(rows[i].metric)
	}
	return rows
}

// targets is the work on which lockdir is compared with its peers.
func targets() []experiment {
	handOff := []row{versus(elapsed, polling1, 1.0/5), versus(elapsed, blocking, 3)}
	takeover := []row{versus(elapsed, blocking, 2)}
	idle := append([]row{below(cpuShare, 0.002)}, beside(cpuShare, polling10)...)
	wrapped := []row{versus(elapsed, flockCommand, 2.5)}
	small := []row{below(heap, 1024)}
	return []experiment{
		{name: "Hand-off between 2 processes that take turns", work: succession{waited: true}.work, window: 500 * ms,
			rows: slices.Concat(handOff, beside(elapsed, lockedFile, polling10, nightlyone))},
		{name: "Hand-off from a holder that never waited", work: succession{}.work, window: 400 * ms, rows: handOff},

		crowd(8, beside(rate, polling1)[0]),
		crowd(64, versus(rate, polling1, 2)),

		{name: "Takeover after SIGKILL", work: succession{killed: true}.work, window: 400 * ms, rows: takeover},
		{name: "Takeover after SIGKILL of a holder that had waited", work: succession{killed: true, waited: true}.work,
			window: 400 * ms, rows: takeover},

		{name: "Uncontended lease with its token", work: uncontended, window: 150 * ms, rows: append([]row{
			versus(elapsed, nightlyone, 1.0/4), versus(elapsed, replacing, 1.0/30), versus(elapsed, overwriting, 1.0/30),
			versus(elapsed, blocking, 2.5),
		}, beside(elapsed, lockedFile, floor)...)},
		{name: "Uncontended lease, `InMemory`", work: uncontended, ours: inMemory, window: 100 * ms, rows: beside(elapsed, weighted)},

		{name: "1,000 goroutines on one key", work: goroutines, n: 1000, window: 400 * ms,
			rows: named(versus(rate, blocking, 2), below(threads, 19), beside(threads, blocking)[0])},
		{name: "1,000 goroutines on one key, `InMemory`", work: goroutines, ours: inMemory, n: 1000, window: 200 * ms,
			rows: named(beside(rate, weighted)...)},
		{name: "`Unordered`, 8 processes, 100 µs holds", work: processes(100 * time.Microsecond), ours: unordered, n: 8,
			window: 400 * ms, rows: named(versus(rate, blocking, 0.8))},

		{name: "A waiter's CPU", work: waiterCPU(false), window: time.Second, rows: idle},
		{name: "A waiter's CPU while the holder is busy with other keys", work: waiterCPU(true), window: time.Second, rows: idle[:1]},

		{name: "`lockdir run k -- true`", work: runFree, window: 250 * ms, rows: wrapped},
		{name: "`lockdir run k -- true` after a wait, from release to exit", work: runAfterWait, window: 400 * ms, rows: wrapped},

		{name: "A key never used before", work: newKeys, window: 200 * ms, rows: []row{
			versus(elapsed, blocking, 2),
			{detail: "entries left behind after `Close`", metric: entries, target: new(0.0)},
			{detail: "entries left behind after `Close`", metric: entries, peers: []*contender{blocking}},
		}},

		{name: "Memory of a held lease", work: heldMemory, n: 1000, rows: slices.Concat(small, beside(heap, blocking))},
		{name: "Memory of a waiting goroutine, less the goroutine itself", work: waiterMemory, n: 1000, rows: small},
	}
}

// crowd is n processes that each ask again as soon as they have released.
func crowd(n int, againstPolling row) experiment {
	return experiment{
		name: fmt.Sprintf("%d processes, 1 ms holds", n), work: processes(ms), n: n, window: time.Second,
		rows: named(
			row{metric: p99Wait, peers: waitingPeers, target: new(1.0 / 5)},
			beside(p99Wait, blocking)[0],
			row{metric: longestWait, peers: waitingPeers},
			versus(rate, blocking, 0.9),
			againstPolling,
		),
	}
}
