//go:build unix

package main

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/staleness"
)

func TestEightShellLoopsCountTo200(t *testing.T) {
	w := newWorld(t)
	out, err := w.command("sh", "-c", `
		echo 0 >count
		for loop in 1 2 3 4 5 6 7 8; do
			i=0
			while [ $((i += 1)) -le 25 ]; do
				lockdir run -q count -c 'read n <count; echo $((n + 1)) >count; echo $LOCKDIR_TOKEN' || echo failed
			done &
		done
		wait
		cat count`).CombinedOutput()
	must(t, err)
	lines := strings.Fields(string(out))
	if len(lines) != 201 || lines[200] != "200" {
		t.Fatalf("want 200 tokens and the count 200, got:\n%s", out)
	}
	var last fence.Token
	for _, line := range lines[:200] {
		token, err := fence.ParseToken(line)
		must(t, err)
		if token <= last {
			t.Fatalf("token %d follows %d", token, last)
		}
		last = token
	}
}

func TestDefaultDirectoryIsTheSameInEveryEnvironment(t *testing.T) {
	w := newWorld(t)
	key := w.work // nobody else's
	login := w.command("lockdir", "run", "-k", key, "--", "helper", "echo")
	login.Env = append(login.Env, "LOCKDIR=", "TMPDIR="+w.work, "XDG_RUNTIME_DIR="+w.work, "HOME="+w.work)
	s := w.start(login)
	s.ready()
	cron := w.command("lockdir", "run", "-n", "-k", key, "--", "/bin/sh", "-c", ":")
	cron.Env = []string{}
	w.start(cron).wantExit(exitBusy)
	s.Say("quit")
	s.wantExit(0)
}

func TestKeyStaysHeldUntilTheCommandOfAKilledWrapperEnds(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "sh", "-c", "exec 3>x 4>x 5>x 6>x 7>x 8>x 9>x; exec helper echo")
	s.ready()
	must(t, s.Process.Kill())
	s.Wait()
	try := w.run("-n", "k", "--", "true")
	try.wantExit(exitBusy)
	if w.status("k").Holders[0].Orphaned {
		try.Match("its child still runs")
		w.start(w.command("lockdir", "status")).Match(`k +held by child +exclusive +` + strconv.Itoa(s.Process.Pid) + ` \(exited`)
	} else if staleness.Self().Start != 0 { // it takes the PID check to tell
		t.Errorf("the holder is not shown as orphaned")
	}
	next := w.run("k", "--", "true")
	w.awaitWaiters("k", 1)
	s.alive()
	s.Say("quit")
	next.wantExit(0)
}

func TestACommandThatClosesItsDescriptorsKeepsTheKeyOfAKilledWrapper(t *testing.T) {
	bash, err := exec.LookPath("bash") // other shells cannot name descriptors past 9
	if err != nil || staleness.Self().Start == 0 {
		t.Skip("it takes bash and the PID check")
	}
	w := newWorld(t)
	s := w.run("k", "--", bash, "-c", `for fd in {3..99}; do eval "exec $fd>&-"; done; exec helper echo`)
	command := strconv.Itoa(s.ready())
	testproc.Eventually(t, "the record names an heir", func() bool {
		records, err := filepath.Glob(filepath.Join(w.locks.Dir(), "keys", "k", "*.lock"))
		must(t, err)
		text, err := os.ReadFile(records[0])
		must(t, err)
		return strings.Contains(string(text), "\nheir ")
	})
	must(t, s.Process.Kill())
	s.Wait()
	w.run("-n", "k", "--", "true").wantExit(exitBusy)
	w.start(w.command("lockdir", "status")).Match(`\(exited; child ` + command + `\)`)
	w.start(w.command("lockdir", "status", "--json")).Match(`"child_pid":` + command + `,`)
	next := w.run("k", "--", "true")
	w.awaitWaiters("k", 1)
	s.Say("quit")
	next.wantExit(0)
}

func TestLostLeaseFailsTheRunWhateverTheCommandReturns(t *testing.T) {
	w := newWorld(t)
	s := w.run("--grace", "1h", "k", "--", "helper", "catch")
	pid := s.ready()
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	must(t, os.RemoveAll(w.locks.Dir()))
	s.Match("got <terminated>")
	s.flush(s.Process.Pid) // signals are still relayed
	s.Say("quit")
	s.wantExit(exitLost)
	s.Match(`lockdir: "k": lease lost`)
}

func TestLostLeaseKillsACommandThatStays(t *testing.T) {
	w := newWorld(t)
	s := w.run("--grace", ".1", "k", "--", "helper", "catch")
	s.ready()
	w.evict("k")
	s.wantExit(exitLost)
	s.Finish()
}

func TestLostLeaseEndsTheCommandsDescendants(t *testing.T) {
	w := newWorld(t)
	for _, script := range []string{"helper foreground helper echo; :", "helper catch; :"} {
		s := w.run("--grace", ".1", "k", "-c", script)
		s.ready()
		w.evict("k")
		s.wantExit(exitLost)
		s.Finish()
	}
}

func TestStatusWritesNothing(t *testing.T) {
	w := newWorld(t)
	dead := w.run("dead", "--", "sh", "-c", "kill -KILL $PPID")
	dead.Finish()
	w.hold("k")
	files := func() map[string]time.Time {
		changed := map[string]time.Time{}
		must(t, filepath.Walk(w.locks.Dir(), func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				changed[path] = info.ModTime()
			}
			return err
		}))
		return changed
	}
	must(t, os.Chmod(w.locks.Dir(), 0o500))
	defer func() { must(t, os.Chmod(w.locks.Dir(), 0o700)) }()
	before := files()
	s := w.start(w.command("lockdir", "status"))
	s.Match(`\nk +held`)
	s.wantExit(0)
	if after := files(); !maps.Equal(before, after) {
		t.Errorf("the directory changed from\n%v to\n%v", before, after)
	}
}

func TestNoPermissionIsNotBusy(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("permissions do not bind root")
	}
	w := newWorld(t)
	must(t, os.Chmod(w.locks.Dir(), 0o500))
	s := w.run("-n", "k", "--", "true")
	s.Match("permission denied")
	s.wantExit(exitPermission)
}
