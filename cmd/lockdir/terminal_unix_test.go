//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

const (
	ctrlC         = "\x03"
	ctrlZ         = "\x1a"
	ctrlBackslash = "\x1c"
	prompt        = "PROMPT>"
)

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
}

// inTerminal starts cmd as the leader of a session on a pseudo-terminal.
func (w *world) inTerminal(cmd *exec.Cmd) *session {
	heedSignals(w.T)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 60})
	must(w, err)
	return &session{testproc.Attend(w.T, cmd, terminal, terminal), w.T}
}

// typeAtShell starts an interactive bash, and types a line.
func (w *world) typeAtShell(line string) *session {
	need(w.T, "bash")
	cmd := w.command("bash", "--norc", "--noprofile", "--noediting", "-i")
	cmd.Env = append(cmd.Env, "PS1="+prompt, "HISTFILE=", "PROMPT_COMMAND=", "LESS=", "LESSHISTFILE=-", "HOME="+w.work)
	s := w.inTerminal(cmd)
	s.enter(line)
	return s
}

func (s *session) enter(line string) {
	s.t.Helper()
	s.Match(prompt)
	s.Say(line)
}

func (s *session) wantShellStatus(want string) {
	s.t.Helper()
	s.enter("echo status=$?.")
	if got := s.Match(`status=(\d+)\.`); got != want {
		s.t.Fatalf("the shell saw status %s, want %s", got, want)
	}
}

func TestKeyboardSignalsReachTheCommandOnce(t *testing.T) {
	w := newWorld(t)
	s := w.typeAtShell("lockdir run k -- helper catch")
	s.ready()
	wrapper := w.status("k").Holders[0].PID
	s.flush(wrapper)
	s.Type(ctrlC)
	s.Match(got(syscall.SIGINT))
	s.Type(ctrlBackslash)
	s.Match(got(syscall.SIGQUIT))
	must(t, pty.Setsize(s.Input, &pty.Winsize{Rows: 30, Cols: 90}))
	s.Match(got(syscall.SIGWINCH))
	s.flush(wrapper)
	// From another terminal, it comes to the wrapper alone.
	must(t, syscall.Kill(wrapper, syscall.SIGINT))
	s.Match(got(syscall.SIGINT))
	s.flush(wrapper)
	s.wantCount(got(syscall.SIGINT), 2)
	s.wantCount(got(syscall.SIGQUIT), 1)
	s.wantCount(got(syscall.SIGWINCH), 1)
	s.Say("quit")
	s.wantShellStatus("0")
}

func TestCtrlCEndsAShellLoop(t *testing.T) {
	w := newWorld(t)
	const loop = `bash -c 'while :; do lockdir run k -- sh -c "read line; echo got \$line; read line"; done'`
	s := w.typeAtShell(loop)
	s.Say("going")
	s.Match("got going")
	s.Type(ctrlC)
	s.wantShellStatus("130")

	w.hold("k")
	s.enter(loop)
	w.awaitWaiters("k", 1)
	s.Type(ctrlC)
	s.wantShellStatus("130")
}

// stopped reports whether no thread of a process runs, as far as /proc tells.
func stopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range threads {
		if stat, _ := os.ReadFile(thread); !strings.Contains(string(stat), ") T ") {
			return false
		}
	}
	return true
}

func TestCtrlZStopsTheJobAndKeepsTheKey(t *testing.T) {
	w := newWorld(t)
	s := w.typeAtShell("lockdir run k -- helper catch")
	command := s.ready()
	wrapper := w.status("k").Holders[0].PID
	s.flush(wrapper)
	for range 2 {
		s.Type(ctrlZ)
		s.Match("Stopped")
		testproc.Eventually(t, "the command stops too", func() bool { return stopped(command) })
		s.enter("lockdir run -n k true")
		s.wantShellStatus("75")
		s.enter("fg")
		s.Match("helper catch")
		s.flush(wrapper)
		s.alive()
	}
	s.Type(ctrlC)
	s.Match(got(syscall.SIGINT))
	s.flush(wrapper)
	s.wantCount(got(syscall.SIGINT), 1)
	s.Say("quit")
	s.wantShellStatus("0")
}

func TestFullScreenProgramsWork(t *testing.T) {
	for name, line := range map[string]string{
		"as the command":      "lockdir run k -- less page",
		"later in a pipeline": "lockdir run k -- sh -c 'cat page; while echo more; do :; done' | less",
	} {
		t.Run(name, func(t *testing.T) {
			need(t, "less")
			w := newWorld(t)
			page := "top of page\n" + strings.Repeat("line\n", 30) + "second screen\n" + strings.Repeat("line\n", 60)
			must(t, os.WriteFile(filepath.Join(w.work, "page"), []byte(page), 0o600))
			s := w.typeAtShell(line)
			s.Match("top of page")
			s.Type(" ") // no newline: the terminal is raw
			s.Match("second screen")
			if w.status("k").Idle() {
				t.Error("the key is free")
			}
			s.Type("q")
			s.wantShellStatus("0")
			w.hold("k")
		})
	}
}

func TestHangUpReachesTheCommandOfASessionLeader(t *testing.T) {
	w := newWorld(t)
	heedSignals(t)
	cmd := w.command("lockdir", "run", "k", "--", "sh", "-c", "echo started; exec sleep 60")
	terminal, err := pty.Start(cmd)
	must(t, err)
	// No session here: a read in progress would keep the terminal open.
	_, err = terminal.Read(make([]byte, 1))
	must(t, errors.Join(err, terminal.Close()))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitSignalled+int(syscall.SIGHUP) {
		t.Errorf("it ended with %v", err)
	}
}

func TestLongWaitIsOneLiveLineOnATerminal(t *testing.T) {
	w := newWorld(t)
	holder := w.hold("k", lockdir.Label(strings.Repeat("long ", 50)))
	s := w.inTerminal(w.command("lockdir", "run", "k", "--", "helper", "echo"))
	const line = `\rlockdir: #1 for "k" \(\d+s\), held by "long[^\r\n]*`
	s.Match("^" + line + line)
	must(t, holder.Release())
	s.Match(`\r {58}\rready \d+\.\r\n`)
	s.wantCount("\n", 1)
}

func TestBackgroundWaitDoesNotRedrawTheTerminal(t *testing.T) {
	w := newWorld(t)
	holder := w.hold("k")
	s := w.typeAtShell("lockdir run k -- true & wait $!")
	s.Match(`lockdir: waiting .*\)\r\n`)
	must(t, holder.Release())
	s.wantShellStatus("0")
}

func TestWatchRedrawsATerminal(t *testing.T) {
	w := newWorld(t)
	s := w.typeAtShell("lockdir status --watch k")
	s.Match(`\x1b\[H\x1b\[JKEY .*\nk +free`)
	w.hold("k")
	s.Match(`\x1b\[H\x1b\[JKEY .*\nk +held`)
	s.Type(ctrlC)
	s.wantShellStatus("130")
}

func TestWatchFitsATerminal(t *testing.T) {
	w := newWorld(t)
	s := w.typeAtShell("lockdir status --watch k{1..30}")
	s.Match(`\nk21 +free\r\n\.\.\. 9 more\r\n`)
	s.Type(ctrlC)
	s.wantShellStatus("130")
}
