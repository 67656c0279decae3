//go:build unix

package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

var catchable = func() (signals []os.Signal) {
	for _, sig := range relayed() {
		signals = append(signals, sig)
	}
	return signals
}()

// heedSignals undoes, for the test's children, a nohup or "&" that started the
// tests: a child inherits a signal that is ignored, but not one that is caught.
func heedSignals(t *testing.T) {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			t.Logf("%s was ignored", sig)
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// flush returns when the wrapper has dealt with the signals that it got so far. It
// takes two rounds, since signals that are pending together have no order.
func (s *session) flush(wrapper int) {
	s.t.Helper()
	for range 2 {
		must(s.t, syscall.Kill(wrapper, syscall.SIGUSR2))
		s.Match(got(syscall.SIGUSR2))
	}
}

func got(sig syscall.Signal) string { return fmt.Sprintf("got <%s>", sig) }

func TestSignalsReachTheCommandOnce(t *testing.T) {
	for name, c := range map[string]struct {
		attr syscall.SysProcAttr
		args []string
	}{
		"group leader":                  {syscall.SysProcAttr{Setpgid: true}, nil},
		"session leader":                {syscall.SysProcAttr{Setsid: true}, nil},
		"nested":                        {syscall.SysProcAttr{Setpgid: true}, []string{"lockdir", "run", "inner", "--"}},
		"command in a group of its own": {syscall.SysProcAttr{Setpgid: true}, []string{"setsid"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			heedSignals(t)
			if len(c.args) == 1 {
				need(t, c.args[0])
			}
			cmd := w.command(append(append([]string{"lockdir", "run", "k", "--"}, c.args...), "helper", "catch")...)
			cmd.SysProcAttr = &c.attr
			s := w.start(cmd)
			s.ready()
			wrapper := cmd.Process.Pid
			s.flush(wrapper)
			signals := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGALRM}
			for round, target := range []int{-wrapper, wrapper, -wrapper} {
				for _, sig := range signals {
					must(t, syscall.Kill(target, sig))
					s.Match(got(sig))
				}
				s.flush(wrapper)
				for _, sig := range signals {
					s.wantCount(got(sig), round+1)
				}
			}
			s.Say("quit")
			s.wantExit(0)
		})
	}
}

func TestSignalDuringTheWaitLeavesTheQueue(t *testing.T) {
	w := newWorld(t)
	heedSignals(t)
	w.hold("k")
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		cmd := w.command("lockdir", "run", "-q", "-k", "a", "-k", "k", "--", "helper", "echo")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from any terminal of the tests
		s := w.start(cmd)
		w.awaitWaiters("k", 1)
		must(t, cmd.Process.Signal(sig))
		s.wantExit(exitSignalled + int(sig))
		s.Finish()
		if s.Transcript() != "" {
			t.Errorf("after %s, it printed %q", sig, s.Transcript())
		}
	}
	// It left, and did not just die.
	if n, err := w.locks.Prune(t.Context()); err != nil || n.Requests+n.Owners > 0 {
		t.Errorf("pruned %+v, %v", n, err)
	}
}

func TestResizeEndsNoWait(t *testing.T) {
	w := newWorld(t)
	holder := w.hold("k")
	s := w.run("k", "--", "true")
	w.awaitWaiters("k", 1)
	must(t, s.Process.Signal(syscall.SIGWINCH))
	s.Match("lockdir: waiting")
	must(t, holder.Release())
	s.wantExit(0)
}

func TestKillingTheGroupFreesTheKey(t *testing.T) {
	w := newWorld(t)
	cmd := w.command("lockdir", "run", "k", "--", "helper", "echo")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	s := w.start(cmd)
	s.ready()
	must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	s.Finish()
	w.hold("k")
}

func TestKilledWitnessIsReplaced(t *testing.T) {
	w := &witness{lease: newWorld(t).hold("k")}
	w.start()
	defer w.stop()
	// Whether or not it has set its traps by now, it has seen this.
	must(t, syscall.Kill(w.pid, syscall.SIGTERM))
	if !w.saw(syscall.SIGTERM) || w.saw(syscall.SIGTERM) {
		t.Error("an early signal did not count exactly once")
	}
	must(t, syscall.Kill(w.pid, syscall.SIGKILL))
	if w.saw(syscall.SIGTERM) {
		t.Error("a dead witness saw a signal")
	}
	must(t, syscall.Kill(w.pid, syscall.SIGUSR1))
	if !w.saw(syscall.SIGUSR1) {
		t.Error("the new witness saw nothing")
	}
}

func TestClosedStderrEndsNoWaitAndLeavesTheCommandItsSIGPIPE(t *testing.T) {
	w := newWorld(t)
	holder := w.hold("k")
	reader, closed, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	defer func() { must(t, closed.Close()) }()
	try := w.command("lockdir", "run", "-n", "k", "true")
	try.Stderr = closed
	if err := try.Run(); try.ProcessState.ExitCode() != exitBusy {
		t.Errorf("a try ended with %v", err)
	}
	cmd := w.command("lockdir", "run", "k", "-c", "kill -PIPE $$")
	cmd.Stderr = closed
	must(t, cmd.Start())
	w.awaitWaiters("k", 1)
	// A later waiter's report, and its giving up, come after this one's report.
	w.run("-w", "1.5", "k", "true").wantExit(exitBusy)
	must(t, holder.Release())
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitSignalled+int(syscall.SIGPIPE) {
		t.Errorf("it ended with %v, want the status of a command that SIGPIPE killed", err)
	}
}
