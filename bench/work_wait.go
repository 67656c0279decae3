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

// waiterCPU measures a process that waits for the whole window.
func waiterCPU(busyHolder bool) func(*trial) {
	return func(t *trial) {
		// Any shorter, and it could fall between two of the waiter's periodic looks.
		window := max(t.window, time.Second)
		release := t.holdKey()
		waiter := t.hire(1)[0]
		waiter.queue(store.Exclusive)
		nap(50 * ms) // the runtime's own threads take a while to come to rest
		pid, keys := waiter.cmd.Process.Pid, otherKeys(4)
		start, used := now(), cpuTime(pid)
		for busyHolder && now()-start < window {
			releaseAll(t.takeAll(keys, store.Exclusive))
		}
		nap(start + window - now())
		t.Figures[cpuShare] = float64(cpuTime(pid)-used) / float64(now()-start)
		release()
		t.sinceRelease(waiter.granted())
	}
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
