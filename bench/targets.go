//go:build linux

package main

import "time"

const ms = time.Millisecond

// waitingPeers are the ways in which a peer can wait for another process.
var waitingPeers = []*contender{blocking, polling1, polling10, nightlyone}

// targets is the work for which lockdir has a target.
//
// To add a row, write a function that does the work and sets a figure, as those in
// work_alone.go do, and add an experiment here or to comparisons. This program is
// also built against the released commit, so work that needs a later API goes in additions.go.
func targets(scale float64) []experiment {
	twiceAsFast := versus(elapsed, blocking, 1.0/2)
	handOff := []row{versus(elapsed, blocking, 1.6), versus(elapsed, polling1, 1.0/20)}
	asBefore := []row{noWorse(elapsed), beside(elapsed, blocking)}
	newKey := versus(elapsed, blocking, 3)
	return []experiment{
		{name: "Hot key, exclusive", work: uncontended, window: 150 * ms, rows: []row{
			twiceAsFast, beside(elapsed, lockedFile), beside(elapsed, nightlyone),
			beside(elapsed, replacing), beside(elapsed, overwriting), beside(elapsed, floor),
		}},
		{name: "Hot key, shared", work: sharedBeside, window: 150 * ms, rows: []row{twiceAsFast}},
		{name: "Hot key, shared, beside 4 processes that hold it", work: sharedBeside, n: 4, window: 150 * ms, rows: []row{twiceAsFast}},
		{name: "Hot key, shared, beside 1 busy reader", work: besideBusyReaders, n: 1, window: 200 * ms, rows: []row{twiceAsFast}},
		{name: "Hot key, shared, beside 4 busy readers", work: besideBusyReaders, n: 4, window: 300 * ms, rows: []row{twiceAsFast}},

		{name: "A key used every 30 ms", work: nowAndThen, window: 600 * ms, rows: asBefore},
		// A reservation of tokens lasts for ten seconds.
		{name: "The first lease after a quiet spell of 10 s", work: afterQuiet, n: 15, window: 10_100 * ms, oneRound: true,
			rows: []row{featured(elapsed, released)}},

		{name: "1,000 goroutines on one key", work: goroutines, n: 1000, window: 400 * ms,
			rows: named(versus(rate, blocking, 2), noWorse(threads), featured(threads, blocking))},

		{name: "Hand-off after a few ms, taking turns", work: succession{waited: true}.work, window: 400 * ms,
			rows: append(handOff, beside(elapsed, polling10), beside(elapsed, nightlyone))},
		{name: "Hand-off after a few ms, from a holder that never waited", work: succession{}.work, window: 400 * ms, rows: handOff},
		// A little over a second, so that it does not end at a waiter's periodic look.
		{name: "Hand-off after a second", work: afterLongHold, n: 15, window: 1100 * ms, rows: asBefore},

		{name: "8 processes, 1 ms holds", work: processes(ms), n: 8, window: time.Second,
			rows: named(versus(rate, blocking, 0.95), beside(p99Wait, blocking), beside(longestWait, waitingPeers...))},
		{name: "64 processes, 1 ms holds", work: processes(ms), n: 64, window: time.Second,
			rows: named(versus(rate, blocking, 0.95), versus(p99Wait, blocking, 1.0/3), beside(longestWait, waitingPeers...))},
		{name: "8 processes, 100 µs holds", work: processes(100 * time.Microsecond), n: 8, window: 400 * ms,
			rows: named(versus(rate, blocking, 0.5))},
		{name: "3 processes of 200 goroutines in `Slots(100)`, 50 ms holds", n: 3, window: time.Second,
			work: pool{goroutines: 200, slots: 100, hold: 50 * ms}.work,
			rows: named(limited(slotsBusy, 0.8), limited(cpuPerGrant, float64(ms/2)), beside(slotsBusy, released), beside(cpuPerGrant, released))},

		{name: "A key never used before, back to back", work: newKeys, window: 200 * ms, rows: []row{
			newKey, {detail: "entries left behind after `Close`", metric: entries, peers: []*contender{blocking}},
		}},
		{name: "A key never used before, every 30 ms", work: newKeysNowAndThen, window: 600 * ms, rows: []row{newKey}},

		{name: "`lockdir run k -- true`", work: runFree, window: 250 * ms, runsCommands: true,
			rows: []row{versus(elapsed, flockCommand, 2.2), featured(elapsed, bareWrapper)}},

		{name: "Takeover after SIGKILL", work: succession{killed: true}.work, window: 400 * ms, rows: asBefore},
		{name: "Takeover after SIGKILL of a holder that had waited", work: succession{killed: true, waited: true}.work,
			window: 400 * ms, rows: asBefore},
		{name: "A waiter", work: waiterCPU(false), window: time.Second,
			rows: named(noWorse(cpuShare), noWorse(threads), beside(cpuShare, polling10))},
		{name: "A waiter for 1,000 keys at once", work: waiterForMany, n: 1000, window: time.Second,
			rows: append(named(noWorse(cpuShare), noWorse(threads)),
				row{detail: "takeover of all", metric: elapsed, peers: []*contender{released}, target: new(1.0)})},

		{name: "70,000 keys held", work: holderCPU, n: max(int(70_000*min(scale, 1)), 1), window: 3 * time.Second, oneRound: true,
			rows: named(limited(cpuShare, 0.05))},
	}
}
