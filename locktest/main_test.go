package locktest_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

// childTests are what a child of this binary can run in place of the tests. They get a
// real *testing.T, and may fail or be killed.
var childTests = map[string]func(*testing.T){
	"Nesting":  nestingRole,
	"TwoKeys":  twoKeysRole,
	"Deadline": deadlineRole,
	"Slot":     slotRole,
	"Fixture":  fixtureRole,
}

func TestMain(m *testing.M) {
	testproc.Main()
	for name, test := range childTests {
		role(name, func() {
			all := func(string, string) (bool, error) { return true, nil }
			testing.Main(all, []testing.InternalTest{{Name: name, F: test}}, nil, nil)
		})
	}
	role("Main", func() { os.Exit(folder(os.Getenv("SCRATCH")).Run(func(string) int { return 0 })) })
	leak.Main(m)
}

// role is testproc.Role for a child whose arguments are test flags and NAME=value.
func role(name string, play func()) {
	testproc.Role(name, func(args []string) error {
		for _, arg := range args {
			if strings.HasPrefix(arg, "-") {
				continue
			}
			variable, value, _ := strings.Cut(arg, "=")
			if err := os.Setenv(variable, value); err != nil {
				return err
			}
		}
		play()
		return nil
	})
}

// start starts a child in a role. Its settings are test flags, and then NAME=value.
func start(t *testing.T, role, dir string, settings ...string) *testproc.Dialogue {
	t.Helper()
	flags := []string{"-test.v", "-test.parallel=8", "-test.timeout=" + testproc.Patience.String()}
	return testproc.Play(t, role, slices.Concat(flags, settings, []string{"LOCKDIR=" + dir})...)
}

// finish waits for child to exit with that code, and returns all that it has said.
func finish(t *testing.T, child *testproc.Dialogue, want int) string {
	t.Helper()
	if _, code := child.Finish(); code != want {
		t.Fatalf("the child exited with %d, want %d:\n%s", code, want, child.Transcript())
	}
	return child.Transcript()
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
