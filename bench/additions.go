//go:build linux && !released

package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/once"
	"github.com/lockdir/lockdir/store"
)

// additions is the work that the released commit cannot do. The program that is built
// with that commit leaves this file out.
func additions() []experiment {
	timed := func(name string, work func(*trial), peers ...*contender) experiment {
		return experiment{name: name, work: work, window: 50 * ms, rows: []row{beside(elapsed, peers...)}}
	}
	deadlock := timed("A deadlock of two Lockers, until it is reported", reportDeadlock)
	deadlock.oneRound = true
	return []experiment{
		timed("A lease that asks `Abandoned`", askAbandoned),
		timed("`Abandon`, and the lease that repairs", abandonAndRepair),
		timed("A lease and its `Slot`", slotIndex),
		timed("`SetLabel`", setLabel),
		timed("A lease with `AlsoFlock`", alsoFlock, blocking),
		timed("A lease with `Announce` that need not wait", announced),
		timed("`once.Dir` builds a tree of one file", buildDir),
		timed("A lease under the lease of another key", nested),
		deadlock,
	}
}

func (t *trial) acquire(key string, opts ...lockdir.Option) *lockdir.Lease {
	return must(t.locks().Acquire(background, key, opts...))
}

func (t *trial) askAndRelease(want bool) {
	lease := t.acquire(key)
	_, abandoned := lease.Abandoned()
	expect("abandoned", abandoned, want)
	check(lease.Release())
}

func askAbandoned(t *trial) { t.repeat(func() { t.askAndRelease(false) }) }

func abandonAndRepair(t *trial) {
	t.repeat(func() {
		check(t.acquire(key).Abandon())
		t.askAndRelease(true)
	})
}

func slotIndex(t *trial) {
	t.repeat(func() {
		lease := t.acquire(key, lockdir.Slots(4))
		expect("the index", must(lease.Slot()), 0)
		check(lease.Release())
	})
}

func setLabel(t *trial) {
	lease := t.acquire(key)
	t.repeat(func() { check(lease.SetLabel("127.0.0.1:8080")) })
}

// alsoFlock has the peer lock the file alone.
func alsoFlock(t *trial) {
	if t.contender.open == nil {
		t.repeat(t.handle(key, store.Exclusive).cycle)
		return
	}
	file := lockdir.AlsoFlock(t.path(key))
	t.repeat(func() { check(t.acquire(key, file).Release()) })
}

func announced(t *trial) {
	announce := lockdir.Announce(io.Discard)
	t.repeat(func() { check(t.acquire(key, announce).Release()) })
}

func buildDir(t *trial) {
	locks, path := t.locks(), t.path("built")
	t.repeat(func() {
		check(once.Dir(background, locks, path, func(_ context.Context, draft string) error {
			return os.WriteFile(filepath.Join(draft, "file"), []byte("result"), 0o600)
		}))
		check(errors.Join(os.Remove(filepath.Join(path, "file")), os.Remove(path)))
	})
}

func nested(t *trial) {
	outer := t.acquire(otherKey(0)).Context()
	t.repeat(func() { check(must(t.locks().Acquire(outer, key)).Release()) })
}

// reportDeadlock takes one sample, since nearly all of it is a fixed delay.
func reportDeadlock(t *trial) {
	lockers := []*lockdir.Locker{t.locks(), must(t.contender.open(t.Dir))}
	var held []*lockdir.Lease
	for i, locks := range lockers {
		held = append(held, must(locks.Acquire(background, otherKey(i))))
	}
	var victims atomic.Int64
	done, start := make(chan error), now()
	for i, locks := range lockers {
		go func() {
			_, err := locks.Acquire(held[i].Context(), otherKey(1-i))
			if errors.Is(err, lockdir.ErrDeadlock) {
				t.Figures[elapsed] = float64(now() - start)
				victims.Add(1)
				err = held[i].Release()
			}
			done <- err
		}()
	}
	check(errors.Join(<-done, <-done))
	expect("requests that failed", victims.Load(), 1)
}
