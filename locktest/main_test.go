package locktest_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

// roles are what a child of this binary can run in place of the tests. They get a
// real *testing.T, and may fail or be killed.
var roles = map[string]func(*testing.T){
	"Nesting":  nestingRole,
	"Deadline": deadlineRole,
	"Slot":     slotRole,
	"Fixture":  fixtureRole,
}

func TestMain(m *testing.M) {
	testproc.Main()
	switch role := os.Getenv("LOCKTEST_ROLE"); role {
	case "":
		leak.Main(m)
	case "Main":
		os.Exit(folder(os.Getenv("SCRATCH")).Run(func(string) int { return 0 }))
	default:
		all := func(string, string) (bool, error) { return true, nil }
		testing.Main(all, []testing.InternalTest{{Name: role, F: roles[role]}}, nil, nil)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

// open returns a Locker of its own on dir, which is to locktest as another process's.
func open(t testing.TB, dir string) *lockdir.Locker {
	t.Helper()
	locks, err := lockdir.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, locks.Close()) })
	return locks
}

// freshDir points LOCKDIR at a new directory, and opens it.
func freshDir(t testing.TB) *lockdir.Locker {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("LOCKDIR", dir)
	return open(t, dir)
}

func status(t testing.TB, locks *lockdir.Locker, key string) lockdir.Status {
	t.Helper()
	st, err := locks.Status(context.Background(), key)
	must(t, err)
	return st
}

func awaitWaiter(t testing.TB, locks *lockdir.Locker, key string) {
	t.Helper()
	testproc.Eventually(t, "a waiter for "+key, func() bool { return len(status(t, locks, key).Waiters) > 0 })
}

// spy is a test whose failures are only recorded.
type spy struct {
	testing.TB
	name string
	done chan struct{}

	mu           sync.Mutex
	logs, errors string
	cleanups     []func()
}

// startSpy runs body and its cleanups beside the caller.
func startSpy(name string, body func(t testing.TB)) *spy {
	s := &spy{name: name, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		defer func() {
			for _, cleanup := range slices.Backward(s.cleanups) {
				cleanup()
			}
		}()
		body(s)
	}()
	return s
}

func runSpy(name string, body func(t testing.TB)) *spy { return startSpy(name, body).wait() }

func (s *spy) wait() *spy {
	<-s.done
	return s
}

func (s *spy) add(to *string, format string, args []any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*to += fmt.Sprintf(format+"\n", args...)
}

func (s *spy) Name() string                      { return s.name }
func (s *spy) Helper()                           {}
func (s *spy) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }
func (s *spy) Logf(format string, args ...any)   { s.add(&s.logs, format, args) }
func (s *spy) Errorf(format string, args ...any) { s.add(&s.errors, format, args) }
func (s *spy) Fatalf(format string, args ...any) { s.Errorf(format, args...); runtime.Goexit() }

func (s *spy) passed(t *testing.T) {
	t.Helper()
	if s.wait().errors != "" {
		t.Errorf("%s failed: %s", s.name, s.errors)
	}
}

// child is this binary in a role.
type child struct {
	t      *testing.T
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Scanner
	output string
}

// start starts a child. Settings are flags or environment variables.
func start(t *testing.T, role, dir string, settings ...string) *child {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	cmd := exec.Command(program, "-test.v", "-test.parallel=8", "-test.timeout="+testproc.Patience.String())
	cmd.Env = append(os.Environ(), "LOCKTEST_ROLE="+role, "LOCKDIR="+dir, "GORACE=atexit_sleep_ms=0")
	for _, setting := range settings {
		if strings.HasPrefix(setting, "-") {
			cmd.Args = append(cmd.Args, setting)
		} else {
			cmd.Env = append(cmd.Env, setting)
		}
	}
	c := &child{t: t, cmd: cmd}
	c.in, err = cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr, c.out = cmd.Stdout, bufio.NewScanner(out)
	must(t, cmd.Start())
	t.Cleanup(c.kill)
	return c
}

// await returns what follows mark on the next line that has it.
func (c *child) await(mark string) string {
	c.t.Helper()
	for c.out.Scan() {
		c.output += c.out.Text() + "\n"
		if _, rest, found := strings.Cut(c.out.Text(), mark); found {
			return rest
		}
	}
	c.t.Fatalf("the child ended without saying %q:\n%s", mark, c.output)
	return ""
}

// finish lets the child run to its end, and checks its exit code.
func (c *child) finish(code int) string {
	c.t.Helper()
	must(c.t, c.in.Close())
	for c.out.Scan() {
		c.output += c.out.Text() + "\n"
	}
	if err := c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != code {
		c.t.Fatalf("the child's result is %v, want exit code %d:\n%s", err, code, c.output)
	}
	return c.output
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // both fail if it has ended
	_ = c.cmd.Wait()
}

// resume ends one stall.
func (c *child) resume() {
	_, err := c.in.Write([]byte{0})
	must(c.t, err)
}

// stall is how a child waits for resume or finish.
func stall() { _, _ = os.Stdin.Read(make([]byte, 1)) }
