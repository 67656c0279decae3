//go:build linux

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"
)

func readClock(id int32) time.Duration {
	var ts unix.Timespec
	check(unix.ClockGettime(id, &ts))
	return time.Duration(ts.Nano())
}

// now reads a clock that all processes share.
func now() time.Duration { return readClock(unix.CLOCK_MONOTONIC) }

// cpuTime is the exact time that all of a process's threads have run.
func cpuTime(pid int) time.Duration {
	const scheduler = 2 // as clock_getcpuclockid(3) encodes it
	return readClock(int32(^pid<<3 | scheduler))
}

// coreShare returns the share of a core that a process uses while meanwhile runs.
func coreShare(pid int, meanwhile func()) float64 {
	start, used := now(), cpuTime(pid)
	meanwhile()
	return float64(cpuTime(pid)-used) / float64(now()-start)
}

// spinUntil stands for work under a lock. A sleep would overshoot by up to a
// millisecond.
func spinUntil(end time.Duration) {
	for now() < end { //nolint:revive // spinning is the point
	}
}

// nap sleeps in the kernel, because Go's timers round to whole milliseconds.
func nap(d time.Duration) {
	end := now() + d
	for d > 0 {
		left := unix.NsecToTimespec(int64(d))
		_ = unix.Nanosleep(&left, nil) // a signal cuts it short
		d = end - now()
	}
}

// dawdle lets a waiter's processor go idle, and ends at a random point in the
// period of a contender that polls.
func (t *trial) dawdle() {
	nap(time.Millisecond + rand.N(max(5*time.Millisecond, t.contender.period)))
}

func until(cond func() bool) {
	for !cond() {
		nap(100 * time.Microsecond)
	}
}

// awaitSleep returns when a process has gone to sleep. One look is not enough:
// work can move from a thread not yet seen to one that has been.
func awaitSleep(pid int) {
	const looks = 3
	for range looks {
		nap(100 * time.Microsecond)
		until(func() bool { return asleep(pid) })
	}
}

func threadsOf(pid int) []string { return must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))) }

func asleep(pid int) bool {
	for _, thread := range threadsOf(pid) {
		stat := must(os.ReadFile(filepath.Join(thread, "stat")))
		state := stat[bytes.LastIndexByte(stat, ')')+2]
		expect("a process that should be waiting has exited", state == 'Z', false)
		if state != 'S' {
			return false
		}
	}
	return true
}

// awaitIdle returns when this process's other goroutines have nothing to do.
func awaitIdle() {
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/goroutines/running:goroutines"}}
	until(func() bool {
		nap(ms)
		metrics.Read(samples)
		return samples[0].Value.Uint64()+samples[1].Value.Uint64() <= 1
	})
}
