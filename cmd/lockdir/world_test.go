package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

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
	next.expect("lockdir: waiting|overlap")
	next.wantCount("overlap", 0)
	s.alive()
	s.send("quit\n")
	next.wantExit(0)
}

// session is a process that a test talks to. Its descendants share its input and
// output, which so outlive it.
type session struct {
	t     *testing.T
	cmd   *exec.Cmd
	input *os.File
	ended chan struct{} // the process has
	quiet chan struct{} // the output has ended

	mu     sync.Mutex
	output string
	unread int // where expect goes on
}

// start runs a command with pipes for its input, and for both outputs.
func (w *world) start(cmd *exec.Cmd) *session {
	stdin, input, err := os.Pipe()
	must(w, err)
	output, stdout, err := os.Pipe()
	must(w, err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
	must(w, errors.Join(cmd.Start(), stdin.Close(), stdout.Close()))
	return w.attend(cmd, input, output)
}

func (w *world) run(args ...string) *session {
	return w.start(w.command(append([]string{"lockdir", "run"}, args...)...))
}

func (w *world) attend(cmd *exec.Cmd, input, output *os.File) *session {
	s := &session{t: w.T, cmd: cmd, input: input, ended: make(chan struct{}), quiet: make(chan struct{})}
	go func() {
		defer close(s.ended)
		_ = cmd.Wait() // wantExit reads the state
	}()
	go func() {
		defer close(s.quiet)
		_, _ = io.Copy(s, output) // a terminal's output ends in an error
	}()
	w.Cleanup(func() {
		if w.Failed() {
			w.Logf("%q printed:\n%q", cmd.Args, s.printed())
		}
		_ = cmd.Process.Kill()
		_ = input.Close()
		s.await(s.ended, "the end of the process")
		s.await(s.quiet, "the end of its descendants")
		_ = output.Close()
	})
	return s
}

func (s *session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output += string(p)
	return len(p), nil
}

func (s *session) printed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output
}

func (s *session) send(text string) {
	s.t.Helper()
	_, err := s.input.WriteString(text)
	must(s.t, err)
}

// expect waits for pattern in the output after the last match, and returns its last group.
func (s *session) expect(pattern string) (group string) {
	s.t.Helper()
	re := regexp.MustCompile(pattern)
	testproc.Eventually(s.t, "output that matches "+pattern, func() bool {
		text := s.printed()[s.unread:]
		at := re.FindStringSubmatchIndex(text)
		if at != nil {
			group, s.unread = text[at[len(at)-2]:at[len(at)-1]], s.unread+at[1]
		}
		return at != nil
	})
	return group
}

// ready waits for "helper echo" or "helper catch" to start, and returns its PID.
func (s *session) ready() int {
	s.t.Helper()
	pid, err := strconv.Atoi(s.expect(`ready (\d+)\.`))
	must(s.t, err)
	return pid
}

// alive checks that the helper still answers.
func (s *session) alive() {
	s.t.Helper()
	s.send("ping\n")
	s.expect("read <ping>")
}

func (s *session) await(event <-chan struct{}, what string) {
	s.t.Helper()
	select {
	case <-event:
	case <-time.After(testproc.Patience):
		s.t.Fatalf("never happened: %s", what)
	}
}

func (s *session) wantExit(status int) {
	s.t.Helper()
	s.await(s.ended, "the end of the process")
	if got := s.cmd.ProcessState; got.ExitCode() != status {
		s.t.Fatalf("%s, want exit status %d", got, status)
	}
}

func (s *session) wantCount(text string, n int) {
	s.t.Helper()
	if got := strings.Count(s.printed(), text); got != n {
		s.t.Fatalf("%q was printed %d times, want %d", text, got, n)
	}
}
