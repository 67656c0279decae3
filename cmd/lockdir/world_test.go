package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// programs returns a directory with this binary in it as lockdir and as helper.
func programs(t *testing.T) string {
	self, err := os.Executable()
	must(t, err)
	bin := t.TempDir()
	for _, name := range []string{"lockdir", "helper"} {
		if runtime.GOOS != "windows" {
			must(t, os.Symlink(self, filepath.Join(bin, name)))
			continue
		}
		image, err := os.ReadFile(self)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(bin, name+".exe"), image, 0o700))
		// A program's file is busy until the last process that runs it has gone.
		t.Cleanup(func() {
			testproc.Eventually(t, name+" is removed", func() bool { return os.Remove(filepath.Join(bin, name+".exe")) == nil })
		})
	}
	return bin
}

// settings are the variables under which every test runs the programs.
func settings(bin, locks string) []string {
	return []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "LOCKDIR=" + locks,
		"GORACE=atexit_sleep_ms=0 halt_on_error=1", "SHELL=/bin/sh", "TERM=xterm",
	}
}

// world is a working directory and a lock directory for one test.
type world struct {
	*testing.T
	bin, work string
	locks     *lockdir.Locker
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, work: t.TempDir()}
	var err error
	w.locks, err = lockdir.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, w.locks.Close()) })
	w.bin = programs(t)
	return w
}

func (w *world) command(argv ...string) *exec.Cmd {
	name := argv[0]
	if name == "lockdir" {
		name = filepath.Join(w.bin, name)
	}
	cmd := exec.Command(name, argv[1:]...)
	cmd.Dir, cmd.Env = w.work, environ(settings(w.bin, w.locks.Dir())...)
	return cmd
}

func (w *world) hold(key string, opts ...lockdir.Option) *lockdir.Lease {
	w.Helper()
	lease, err := w.locks.Acquire(w.Context(), key, append(opts, lockdir.WaitAtMost(testproc.Patience))...)
	must(w, err)
	w.Cleanup(func() { must(w, lease.Release()) })
	return lease
}

func (w *world) status(key string) lockdir.Status {
	w.Helper()
	st, err := w.locks.Status(w.Context(), key)
	must(w, err)
	return st
}

func (w *world) awaitWaiters(key string, n int) {
	w.Helper()
	testproc.Eventually(w, "the queue has its length", func() bool { return len(w.status(key).Waiters) == n })
}

func (w *world) evict(key string) {
	w.Helper()
	_, err := w.locks.Break(w.Context(), key)
	must(w, err)
}

// wantKeptForStep checks that a rival gets the key only once the helper of s has quit.
func (w *world) wantKeptForStep(s *session) {
	w.Helper()
	next := w.run("k", "--", "helper", "args", "overlap")
	next.Match("lockdir: waiting|overlap")
	next.wantCount("overlap", 0)
	s.alive()
	s.Say("quit")
	next.wantExit(0)
}

// session is a dialogue with the command or a shell, and the checks that many tests make.
type session struct {
	*testproc.Dialogue
	t *testing.T
}

func (w *world) start(cmd *exec.Cmd) *session { return &session{testproc.Talk(w.T, cmd), w.T} }

func (w *world) run(args ...string) *session {
	return w.start(w.command(append([]string{"lockdir", "run"}, args...)...))
}

// ready waits for "helper echo" or "helper catch" to start, and returns its PID.
func (s *session) ready() int {
	s.t.Helper()
	pid, err := strconv.Atoi(s.Match(`ready (\d+)\.`))
	must(s.t, err)
	return pid
}

// alive checks that the helper still answers.
func (s *session) alive() {
	s.t.Helper()
	s.Say("ping")
	s.Match("read <ping>")
}

func (s *session) wantExit(status int) {
	s.t.Helper()
	if got := s.Wait(); got.ExitCode() != status {
		s.t.Fatalf("%s, want exit status %d", got, status)
	}
}

func (s *session) wantCount(text string, n int) {
	s.t.Helper()
	if got := strings.Count(s.Transcript(), text); got != n {
		s.t.Fatalf("%q was printed %d times, want %d", text, got, n)
	}
}
