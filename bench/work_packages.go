//go:build linux

package main

import (
	"bytes"
	"context"
	"log"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	atomicfile "github.com/natefinch/atomic"
	"github.com/lockdir/lockdir/election"
	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/locktest"
	"github.com/lockdir/lockdir/once"
)

// bareTest is a test without the testing package's own costs. It has only what
// locktest calls when all goes well, so a failure is a panic.
type bareTest struct {
	testing.TB
	cleanups []func()
}

func (*bareTest) Name() string                      { return "TestBench" }
func (*bareTest) Helper()                           {}
func (*bareTest) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (*bareTest) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (b *bareTest) Cleanup(f func())                { b.cleanups = append(b.cleanups, f) }

// besideTests times a whole test, while n others that did the same are running.
func (t *trial) besideTests(n int, body func(testing.TB)) {
	check(os.Setenv("LOCKDIR", t.Dir))
	for range n {
		body(&bareTest{})
	}
	t.repeat(func() {
		test := &bareTest{}
		body(test)
		for _, f := range slices.Backward(test.cleanups) {
			f()
		}
	})
}

func testLock(t *trial) {
	t.busyDirectory()
	t.besideTests(0, func(test testing.TB) { locktest.Lock(test, key) })
}

func testSlot(t *trial) {
	var last int
	t.besideTests(t.N, func(test testing.TB) { last = locktest.Slot(test, key, t.N+1) })
	expect("the one free slot", last, t.N)
}

func testFixture(t *trial) {
	setUps := 0
	fixture := locktest.Fixture[int]{Name: key, SetUp: func(context.Context) (int, error) {
		setUps++
		return setUps, nil
	}}
	t.besideTests(t.N, func(test testing.TB) { expect("the fixture's set-up", fixture.Use(test), 1) })
}

func campaign(t *trial) {
	t.busyDirectory()
	e := election.New(t.locks(), key)
	t.repeat(func() { check(must(e.Campaign(background, "node-1")).Resign()) })
}

func leader(t *trial) {
	t.busyKey()
	e := election.New(t.locks(), key)
	t.repeat(func() { expect("the leader", must(e.Leader(background)).PID, t.agents[0].cmd.Process.Pid) })
}

// buildOnce has N goroutines ask for a missing file.
func buildOnce(t *trial) {
	locks, path := t.locks(), t.path("built")
	t.repeat(func() {
		var builds atomic.Int64
		t.launch(func(int, handle) {
			check(once.File(background, locks, path, func(_ context.Context, f *os.File) error {
				builds.Add(1)
				_, err := f.WriteString("result")
				return err
			}))
		}).Wait()
		expect("builds", builds.Load(), 1)
		check(os.Remove(path))
	})
}

// guardedWrites has N goroutines write under one new token. Their writes are
// empty, so that all the time is the guard's.
func guardedWrites(t *trial) {
	guard := must(fence.NewGuard(t.path("guard")))
	var token fence.Token
	t.repeat(func() {
		token++
		t.launch(func(int, handle) {
			check(guard.Do(background, token, func() error {
				t.board.pass()
				return nil
			}))
		}).Wait()
	})
}

func fencedFile(t *trial) {
	path, data := t.path("fenced"), make([]byte, t.N<<10)
	if t.contender == unfenced {
		t.repeat(func() { check(atomicfile.WriteFile(path, bytes.NewReader(data))) })
		return
	}
	t.repeat(func() { check(fence.WriteFile(background, 1, path, data, 0o600)) })
}
