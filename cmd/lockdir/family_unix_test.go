//go:build unix

package main

import (
	"strconv"
	"syscall"
	"testing"
)

// step is a program for a script to run. It reads the script's input even in the
// background, and outlives the signals that end a job.
const step = `helper catch <&3`

// script starts a shell script under the key k, as a session of its own.
func (w *world) script(text string, flags ...string) *session {
	heedSignals(w.T)
	cmd := w.command(append(append([]string{"lockdir", "run"}, flags...), "k", "-c", "exec 3<&0; "+text)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return w.start(cmd)
}

func TestKeyOfAJobThatWasCutShortStaysUntilItsDescendantsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		signal syscall.Signal
		to     string
		status int
	}{
		"TERM to run":           {step + "; echo done", syscall.SIGTERM, "run", 143},
		"HUP to run":            {step + "; echo done", syscall.SIGHUP, "run", 129},
		"TERM to the group":     {step + "; echo done", syscall.SIGTERM, "group", 143},
		"KILL to the command":   {step + "; echo done", syscall.SIGKILL, "command", 137},
		"a trap exits with 0":   {"trap 'exit 0' TERM; " + step + " & wait", syscall.SIGTERM, "run", 0},
		"a trap of the group's": {"trap 'exit 0' INT; " + step + " & wait", syscall.SIGINT, "group", 0},
		"an earlier orphan":     {"(" + step + " &); mkfifo never; read line <never", syscall.SIGTERM, "run", 143},
		"a grandchild":          {"(" + step + "; :); echo done", syscall.SIGTERM, "run", 143},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.script("echo shell $$.; " + c.script)
			command, err := strconv.Atoi(s.Match(`shell (\d+)\.`))
			must(t, err)
			s.ready()
			wrapper := s.Process.Pid
			must(t, syscall.Kill(map[string]int{"run": wrapper, "group": -wrapper, "command": command}[c.to], c.signal))
			w.wantKeptForStep(s)
			s.wantExit(c.status)
			if c.to != "group" {
				s.wantCount("got <", 0)
			}
		})
	}
}

func TestWaitForDescendantsIsExplainedAndOutlastsSignals(t *testing.T) {
	w := newWorld(t)
	s := w.script(step + "; echo done")
	pid := s.ready()
	must(t, s.Process.Signal(syscall.SIGTERM))
	s.Match(`lockdir: the command has ended; keeping "k" .*\(pid ` + strconv.Itoa(pid) + `\)`)
	must(t, s.Process.Signal(syscall.SIGTERM))
	w.wantKeptForStep(s)
	s.wantExit(143)
}

func TestADaemonDoesNotKeepTheKeyOfAJobThatWasCutShort(t *testing.T) {
	need(t, "setsid")
	w := newWorld(t)
	s := w.script("setsid " + step + " & wait")
	s.ready()
	must(t, s.Process.Signal(syscall.SIGTERM))
	s.wantExit(143)
	w.hold("k")
	s.alive()
}

func TestACommandsOwnSessionIsNoDaemon(t *testing.T) {
	need(t, "setsid")
	w := newWorld(t)
	s := w.run("k", "--", "setsid", "sh", "-c", "helper catch; echo done")
	s.ready()
	must(t, s.Process.Signal(syscall.SIGTERM))
	w.wantKeptForStep(s)
}

func TestAChildFromBeforeTheExecIsNotWaitedFor(t *testing.T) {
	w := newWorld(t)
	s := w.start(w.command("sh", "-c", `mkfifo log; cat log & exec lockdir run k -- helper echo >log`))
	s.ready()
	must(t, s.Process.Signal(syscall.SIGTERM))
	s.wantExit(143)
}

func TestLostLeaseEndsTheDescendantsThatRunWaitsFor(t *testing.T) {
	w := newWorld(t)
	s := w.script(step+"; echo done", "--grace", ".1")
	s.ready()
	must(t, s.Process.Signal(syscall.SIGTERM))
	s.Match("the command has ended")
	w.evict("k")
	s.wantExit(exitLost)
	s.Finish()
}

func TestRunWorksWithFewDescriptors(t *testing.T) {
	w := newWorld(t)
	s := w.start(w.command("sh", "-c", `ulimit -n 32; exec lockdir run k -c 'exec 3>x 9>x; exec helper echo'`))
	s.Match(`ready \d+|lockdir: .*`)
	s.wantCount("lockdir: ", 0)
	must(t, s.Process.Kill())
	w.wantKeptForStep(s)
}
