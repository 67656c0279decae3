package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/deadlock"
)

func TestLongWaitIsLoggedAtEachChange(t *testing.T) {
	w := newWorld(t)
	holder := w.hold("k", lockdir.Label("nightly"))
	first := w.run("--quiet", "k", "--", "helper", "echo")
	w.awaitWaiters("k", 1)
	second := w.run("-k", "free", "-k", "k", "--", "helper", "echo")
	second.Match(fmt.Sprintf(`^lockdir: waiting \d+s for "k", place 2 in the queue: held by pid %d \(.*"nightly".*\n`, os.Getpid()))
	must(t, holder.Release())
	second.Match(fmt.Sprintf(`place 1 in the queue: held by pid %d \(.*"helper".*\n`, first.Process.Pid))
	first.ready()
	first.Say("quit")
	second.Match(`lockdir: got "free" and 1 more after \d+s\nready`)
	second.wantCount("\r", 0)
	first.wantCount("lockdir", 0)
}

func TestBackgroundGrandchildOutlivesTheRunWithoutItsKey(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "helper", "background", "helper", "echo")
	s.ready()
	s.wantExit(0)
	if st := w.status("k"); !st.Idle() {
		t.Errorf("the key is %s", st)
	}
	s.alive()
}

func TestGrandchildOfAnEndedRunIsNotNested(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "helper", "background", "helper", "until", "later", "lockdir", "run", "k", "--", "helper", "echo")
	s.wantExit(0)
	holder := w.hold("k")
	must(t, os.WriteFile(filepath.Join(w.work, "later"), nil, 0o600))
	w.awaitWaiters("k", 1)
	must(t, holder.Release())
	s.ready()
}

func TestNestingDoesNotSpellKeysInTheEnvironment(t *testing.T) {
	w := newWorld(t)
	key := strings.Repeat("long", 2000)
	s := w.run(key, "--", "helper", "env", deadlock.RunsVariable)
	s.Match(`^\S{1,60}\n`)
	s.wantExit(0)
	s = w.run(key, "--", "lockdir", "run", key, "--", "helper", "args")
	s.Match(`^lockdir: acquire .*: deadlock: .{1,300}\n`)
	s.wantExit(exitDeadlock)
}

func TestWatchPrintsEachChange(t *testing.T) {
	w := newWorld(t)
	table := w.start(w.command("lockdir", "status", "--watch"))
	lines := w.start(w.command("lockdir", "status", "--watch", "--json", "k"))
	const free = `\[{"key":"k","holders":\[\],"waiters":\[\]}\]\n`
	table.Match(`^KEY .*\n`)
	lines.Match("^" + free)
	lease := w.hold("k")
	table.Match(`\nKEY .*\nk +held .*\n`)
	lines.Match(`^\[{"key":"k","holders":\[{.*\n`)
	must(t, lease.Release())
	table.Match(`^\nKEY .*\n$`)
	lines.Match("^" + free)
}

func TestPruneRemovesAKilledWaiterAndKeepsTokensRising(t *testing.T) {
	w := newWorld(t)
	holder := w.hold("k")
	waiter := w.run("k", "--", "helper", "echo")
	w.awaitWaiters("k", 1)
	must(t, waiter.Process.Kill())
	waiter.Wait()
	prune := w.start(w.command("lockdir", "prune"))
	prune.Match(`removed 1 dead request, 1 dead owner and`)
	must(t, holder.Release())
	if next := w.hold("k"); next.Token() <= holder.Token() {
		t.Errorf("token %d follows %d", next.Token(), holder.Token())
	}
}
