//go:build linux

package main

import (
	"os"
	"sync"
	"time"

	"github.com/lockdir/lockdir/store"
)

// tally is what a competitor saw.
type tally struct {
	Grants int             // within the window
	Waits  []time.Duration // also the one that outlasted the window; none if holds are empty
}

// compete takes the key again and again, until the window has passed since the
// first grant to anybody. A wait that is under way then is seen through, so
// starving a competitor does not hide its wait.
func (t *trial) compete(take handle, hold time.Duration) (seen tally) {
	for {
		askedAt := now()
		lease := take()
		grantedAt := now()
		t.board.enter(store.Exclusive)
		first := t.board.startedAt.CompareAndSwap(0, int64(grantedAt))
		start := time.Duration(t.board.startedAt.Load())
		if grantedAt < start+t.window {
			seen.Grants++
		}
		if hold > 0 {
			if !first { // its wait was all before the start
				seen.Waits = append(seen.Waits, grantedAt-max(askedAt, start))
			}
			spinUntil(grantedAt + hold)
		}
		t.board.leave(store.Exclusive)
		check(lease.Release())
		if grantedAt+hold >= start+t.window {
			return seen
		}
	}
}

// holdKey takes the key for the trial's own process, and returns its release.
func (t *trial) holdKey() (release func()) {
	lease := t.handle(key, store.Exclusive)()
	t.board.enter(store.Exclusive)
	return func() {
		t.board.handOver(store.Exclusive)
		check(lease.Release())
	}
}

func (t *trial) count(seen tally) {
	t.Figures[rate] += float64(seen.Grants) / t.window.Seconds()
	t.Waits = append(t.Waits, seen.Waits...)
}

// processes is a contest among N processes, which starts when all have asked.
func processes(hold time.Duration) func(*trial) {
	return func(t *trial) {
		agents := t.hire(t.N)
		start := t.holdKey()
		for _, a := range agents {
			a.tell(order{Verb: compete, Hold: hold})
		}
		for _, a := range agents {
			a.hear()
		}
		start()
		for _, a := range agents {
			t.count(a.hear().Tally)
		}
		t.Figures[p99Wait] = float64(quantile(t.Waits, 0.99))
		t.Figures[longestWait] = float64(quantile(t.Waits, 1))
	}
}

// goroutines is a contest among N goroutines that release at once. Each has a
// handle of its own.
func goroutines(t *trial) {
	start := t.holdKey()
	tallies := make([]tally, t.N)
	done := t.launch(func(i int, take handle) { tallies[i] = t.compete(take, 0) })
	start()
	done.Wait()
	for _, seen := range tallies {
		t.count(seen)
	}
	t.Figures[threads] = float64(len(threadsOf(os.Getpid()))) // Go keeps every thread it has needed
}

// launch returns when N goroutines are about to call f.
func (t *trial) launch(f func(i int, take handle)) (done *sync.WaitGroup) {
	var started sync.WaitGroup
	done = &sync.WaitGroup{}
	for i := range t.N {
		take := t.handle(key, store.Exclusive)
		started.Add(1)
		done.Go(func() {
			started.Done()
			f(i, take)
		})
	}
	started.Wait()
	return done
}

// drain times N waiting goroutines from the holder's release until each has had
// the key once.
func drain(t *trial) {
	t.sample(func() time.Duration {
		release := t.holdKey()
		done := t.launch(func(_ int, take handle) {
			lease := take()
			t.board.pass()
			check(lease.Release())
		})
		t.awaitWaiters()
		release()
		done.Wait()
		return t.sinceRelease(now())
	})
}

// awaitWaiters returns when N wait for the key. A peer cannot say, but its
// goroutines go idle.
func (t *trial) awaitWaiters() {
	awaitIdle()
	if t.contender.open != nil {
		until(func() bool { return len(must(t.locks().Status(background, key)).Waiters) == t.N })
	}
}
