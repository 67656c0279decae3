//go:build unix

package main

import (
	"syscall"
	"testing"
)

func TestAfterABreakTheNextJobStartsWhenTheOldOneHasEnded(t *testing.T) {
	w := newWorld(t)
	old := w.script("exec "+step, "--grace", "1m")
	old.ready()
	breaker := w.start(w.command("lockdir", "break", "k"))
	old.Match(got(syscall.SIGTERM))
	w.wantKeptForStep(old)
	old.wantExit(exitLost)
	breaker.Match("evicted")
	breaker.wantExit(0)
}

func TestABreakFreesTheKeyOfAFrozenJobAfterItsGrace(t *testing.T) {
	w := newWorld(t)
	old := w.script("exec "+step, "--grace", "0")
	old.ready()
	group := -old.Process.Pid
	must(t, syscall.Kill(group, syscall.SIGSTOP))
	next := w.run("-q", "k", "--", "helper", "args")
	w.awaitWaiters("k", 1)
	w.evict("k")
	next.wantExit(0)
	must(t, syscall.Kill(group, syscall.SIGCONT))
	old.wantExit(exitLost)
}
