//go:build linux

package main

// How much more work ten times the size is.
const (
	flat   = 1
	linear = 10
)

// slack is how far noise may take a growth ratio past that.
const slack = 1.25

// growths is the work that is done at a usual size N, and at ten times that.
func growths(scale float64) []experiment {
	const processes, keys = 4, 100
	timed := func(name string, work func(*trial), n int, growth float64, peers ...*contender) experiment {
		return experiment{name: name, work: work, n: n, window: 50 * ms, rows: []row{{metric: elapsed, growth: growth, peers: peers}}}
	}
	with := func(ours *contender, e experiment) experiment {
		e.ours = ours
		return e
	}
	kept := func(where string, n float64, metrics ...metric) experiment {
		e := experiment{name: "After N distinct keys " + where, work: distinctKeys, n: max(int(n*scale), keys)}
		for _, m := range metrics {
			e.rows = append(e.rows, named(row{metric: m, growth: flat})...)
		}
		return e
	}
	statusOfKeys := timed("`lockdir status` of N held keys", statusCommand, keys, linear)
	statusOfKeys.runsCommands = true
	return []experiment{
		timed("A `Shared` lease beside N reading processes", sharedBeside, processes, linear, blocking),
		timed("N `Shared` leases at once in one process", manyShared, 100, linear, blocking),
		timed("Upgrade and downgrade, N processes waiting", upgrade, processes, linear),
		timed("A slot beside N processes that hold one", slotBeside, processes, linear),
		timed("`AcquireAll` of N keys", acquireAll, 10, linear, blocking),
		timed("`Key.Do` beside N other held keys", keyDo, keys, flat),
		timed("A failing try, N processes waiting", failingTry, processes, linear, blocking),
		timed("`IsHeld`, N processes waiting", isHeld, processes, linear),
		timed("`Open` and `Close` beside N held keys", openClose, keys, flat),
		timed("`Open`, a first lease and `Close` beside N held keys", firstLease, keys, flat),
		timed("`Status`, N processes waiting", status, processes, linear),
		statusOfKeys,
		timed("`Keys` of N held keys", listKeys, keys, linear),
		timed("`Watch`: N watchers see a release", watch, 10, linear),
		timed("A lease with a `Label` of N bytes", labelled, 40, linear),
		timed("`OnWait` is called, N processes waiting", onWait, processes, linear),
		timed("`CancelWaiters` of N goroutines", cancelWaiters, 100, linear),
		with(writersFirst, timed("`WritersFirst`: hand-off past N waiting readers", succession{waited: true}.work, processes, linear)),
		timed("N waiting goroutines are served", drain, 1000, linear),
		with(inMemory, timed("N waiting goroutines are served, `InMemory`", drain, 1000, linear, weighted)),
		timed("`locktest.Lock` beside N other held keys", testLock, keys, flat),
		timed("`locktest.Slot` beside N tests that hold one", testSlot, 4, linear),
		timed("`locktest.Fixture.Use` beside N tests that use it", testFixture, 4, linear),
		timed("`election`: campaign and resign beside N other held keys", campaign, keys, flat),
		timed("`election`: `Leader`, N candidates waiting", leader, processes, linear),
		timed("`once.File`: N goroutines ask, one builds", buildOnce, 10, linear),
		timed("`fence.Guard`: N goroutines write with a new token", guardedWrites, 10, linear),
		timed("`fence.WriteFile` of N KiB", fencedFile, 4, linear, unfenced),
		kept("on files", 2000, heap, entries),
		with(inMemory, kept("in memory", 100_000, heap)),
	}
}
