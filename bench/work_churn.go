//go:build linux

package main

import (
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// churn takes the key again and again until the trial is over, and sleeps while it
// holds it.
func (t *trial) churn(take handle, mode lockdir.Mode, hold time.Duration) {
	for {
		lease := take()
		if t.board.over.Load() {
			return
		}
		t.board.enter(mode)
		t.board.churned.Add(1)
		time.Sleep(hold)
		t.board.leave(mode)
		check(lease.Release())
	}
}

// awaitChurn returns after one more grant to a goroutine that churns.
func (t *trial) awaitChurn() {
	before := t.board.churned.Load()
	until(func() bool { return t.board.churned.Load() > before })
}

// pool is N processes that have more goroutines than there are slots.
type pool struct {
	goroutines int // in each process
	slots      int
	hold       time.Duration
}

func (p pool) work(t *trial) {
	agents := t.hire(t.N)
	for _, a := range agents {
		a.call(order{Verb: churn, Mode: store.Slots(p.slots), Hold: p.hold, Goroutines: p.goroutines})
	}
	cpu := func() (sum time.Duration) {
		for _, a := range agents {
			sum += cpuTime(a.cmd.Process.Pid)
		}
		return sum
	}
	// The first grants find their slots free, while the queue is still forming.
	until(func() bool { return t.board.churned.Load() > int64(p.slots) })
	nap(t.window / 4)

	start, cpuBefore, grantsBefore := now(), cpu(), t.board.churned.Load()
	var grants, looks, busy int64
	for grants == 0 || busy == 0 || now()-start < t.window {
		nap(ms)
		looks++
		busy += t.board.holders.Load()
		grants = t.board.churned.Load() - grantsBefore
	}
	t.Figures[slotsBusy] = float64(busy) / float64(looks) / float64(p.slots)
	t.Figures[cpuPerGrant] = float64(cpu()-cpuBefore) / float64(grants)
}
