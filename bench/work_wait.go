//go:build linux

package main

import (
	"time"

	"github.com/lockdir/lockdir/store"
)

func (t *trial) sinceRelease(at time.Duration) time.Duration {
	d := at - time.Duration(t.board.releasedAt.Load())
	expect("the grant follows the release", d > 0, true)
	return d
}

// succession times the key's way to a sleeping waiter, from just before its
// holder releases it or is killed. If N is set, that many readers wait throughout.
type succession struct {
	killed bool
	waited bool // the holder had to wait for its own grant
}

func (s succession) work(t *trial) {
	pair := t.hire(2)
	holder, waiter := pair[0], pair[1]
	holder.lock(store.Exclusive)
	t.queueUp(store.Shared)
	t.sample(func() time.Duration {
		waiter.queue(store.Exclusive)
		t.dawdle()
		if s.killed {
			t.board.handOver(store.Exclusive)
			holder.kill()
		} else {
			holder.tell(order{Verb: unlock})
		}
		took := t.sinceRelease(waiter.granted())

		if s.killed {
			_ = holder.cmd.Wait() // says that it was killed
			holder = t.hire(1)[0]
		}
		if s.waited {
			holder.queue(store.Exclusive)
			waiter.tell(order{Verb: unlock})
			holder.granted()
		} else {
			waiter.tell(order{Verb: unlock})
			waiter.call(order{Verb: ping})
			holder.lock(store.Exclusive)
		}
		return took
	})
}

// afterLongHold times one hand-off in each of N pairs of processes, whose holders
// all keep their keys for the window.
func afterLongHold(t *trial) {
	forks := make([]*trial, t.N)
	for i := range forks {
		forks[i] = t.fork()
		forks[i].hire(2)
	}
	for _, f := range forks {
		first, second := f.agents[0], f.agents[1]
		first.lock(store.Exclusive)
		// Each process hands off once, so that the timed hand-off runs no code for the first time.
		second.queue(store.Exclusive)
		f.handOff(first, second)
		first.queue(store.Exclusive)
		f.handOff(second, first)
		second.queue(store.Exclusive)
	}
	nap(t.window)
	var times []time.Duration
	for _, f := range forks {
		t.dawdle()
		times = append(times, f.handOff(f.agents[0], f.agents[1]))
	}
	for _, f := range forks {
		f.dismissAgents()
	}
	t.Figures[elapsed] = float64(quantile(times, 0.5))
}

func (t *trial) handOff(holder, waiter *agent) time.Duration {
	holder.tell(order{Verb: unlock})
	return t.sinceRelease(waiter.granted())
}

// idleWindow is how long to watch a process that only holds or waits. Any shorter,
// and it could fall between two of its periodic looks.
func (t *trial) idleWindow() time.Duration { return max(t.window, time.Second) }

// watchWaiter records what a waiting process costs while meanwhile runs.
func (t *trial) watchWaiter(waiter *agent, meanwhile func()) {
	nap(50 * ms) // The runtime's own threads take a while to come to rest.
	pid := waiter.cmd.Process.Pid
	t.Figures[cpuShare] = coreShare(pid, meanwhile)
	t.Figures[threads] = float64(len(threadsOf(pid)))
}

// waiterCPU measures a process that waits for the whole window.
func waiterCPU(busyHolder bool) func(*trial) {
	return func(t *trial) {
		release := t.holdKey()
		waiter := t.hire(1)[0]
		waiter.queue(store.Exclusive)
		t.watchWaiter(waiter, func() {
			end, keys := now()+t.idleWindow(), otherKeys(4)
			for busyHolder && now() < end {
				releaseAll(t.takeAll(keys, store.Exclusive))
			}
			nap(end - now())
		})
		release()
		t.sinceRelease(waiter.granted())
	}
}

// waiterForMany measures a process that waits for N keys, and then the time from
// killing their holder until it has them all. The contender must be one of lockdir's.
func waiterForMany(t *trial) {
	pair := t.hire(2)
	holder, waiter := pair[0], pair[1]
	holder.call(order{Verb: hoard})
	waiter.tell(order{Verb: claim})
	for _, key := range otherKeys(t.N) {
		until(func() bool { return len(must(t.locks().Status(background, key)).Waiters) == 1 })
	}
	t.watchWaiter(waiter, func() { nap(t.idleWindow()) })
	t.board.releasedAt.Store(int64(now()))
	holder.kill()
	t.Figures[elapsed] = float64(t.sinceRelease(waiter.granted()))
}

func (t *trial) wrappedTrue() []string { return append(t.contender.wrapper(t), "true") }

func runFree(t *trial) {
	t.sample(func() time.Duration {
		cmd := child(background, t.wrappedTrue()...)
		start := now()
		check(cmd.Run())
		return now() - start
	})
}

func runAfterWait(t *trial) {
	t.sample(func() time.Duration {
		release := t.holdKey()
		cmd := child(background, t.wrappedTrue()...)
		check(cmd.Start())
		awaitSleep(cmd.Process.Pid)
		t.dawdle()
		until(func() bool { return asleep(cmd.Process.Pid) }) // and has not run its command
		release()
		check(cmd.Wait())
		return t.sinceRelease(now())
	})
}
