package failures

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

const (
	key           = "job"
	quirkVariable = "LOCKDIR_FAILURES_QUIRK"
)

var (
	exclusive = testproc.Ask{Key: key}
	shared    = testproc.Ask{Key: key, Mode: "shared"}
	try       = testproc.Ask{Key: key, Try: true}
)

// quirks are what a child can be told to do before it opens its Locker.
var quirks = map[string]func(dir string) error{}

func TestMain(m *testing.M) {
	testproc.Serve(func(c testproc.Config) (*lockdir.Locker, error) {
		if name := os.Getenv(quirkVariable); name != "" {
			if err := quirks[name](c.Dir); err != nil {
				return nil, err
			}
		}
		return lockdir.Open(c.Dir, c.Options()...)
	})
	leak.Main(m)
}

// scene is a lock directory and the way in which its processes start.
type scene struct {
	*testing.T
	testproc.Config
}

func newScene(t *testing.T) scene {
	return scene{t, testproc.Config{Dir: filepath.Join(t.TempDir(), "locks")}}
}

// inBothStores runs a test with ordered processes and with unordered ones.
func inBothStores(t *testing.T, test func(scene)) {
	t.Parallel()
	for _, name := range []string{"ticketqueue", "lockfile"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.Unordered = name == "lockfile"
			test(s)
		})
	}
}

// start starts a process, through the command wrap if there is one.
func (s scene) start(wrap ...string) *testproc.Proc {
	s.Helper()
	s.Wrap = wrap
	p := testproc.Start(s.T, s.Config)
	p.SetTrap(testproc.Trap{}) // so that it records its steps
	return p
}

func (s scene) withQuirk(name string) scene {
	s.Env = []string{quirkVariable + "=" + name}
	return s
}

func (s scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got %v, want %v", err, want)
	}
}

func (s scene) path(parts ...string) string { return filepath.Join(s.Dir, filepath.Join(parts...)) }

// files returns the paths of the key's files that end in suffix, in order of name.
func (s scene) files(suffix string) []string { return s.list(s.path("keys", key), suffix) }

func (s scene) list(dir, suffix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a missing directory has none
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// awaitNoFiles returns when the key has no files. One that is hot keeps an idle lock file
// for a moment.
func (s scene) awaitNoFiles() {
	s.Helper()
	testproc.Eventually(s, "the key's files go", func() bool { return len(s.files("")) == 0 })
}

// lockFile returns the path of the one holder's file.
func (s scene) lockFile() string {
	s.Helper()
	files := s.files(".lock")
	if len(files) != 1 {
		s.Fatalf("lock files: %q, want one", files)
	}
	return files[0]
}

// queue makes a request that has to wait, and returns when it does. By then it has
// asked for a watch, so it is past standing by and has no idle lock file.
func (s scene) queue(p *testproc.Proc, ask testproc.Ask) *testproc.Request {
	s.Helper()
	before := count(p, seam.Watch)
	r := p.Ask(ask)
	s.await(r, func() bool { return count(p, seam.Watch) > before })
	if !s.Unordered {
		s.awaitTicket(p, r)
	}
	return r
}

// count returns how many operations on the key's directory, or a ticket there, p has
// begun since its last SetTrap.
func count(p *testproc.Proc, op seam.Op) (n int) {
	steps, _ := p.Steps()
	for _, step := range steps {
		if step.Op == op && (filepath.Base(step.Path) == key || filepath.Ext(step.Path) == ".ticket") {
			n++
		}
	}
	return n
}

// await returns when cond holds. Until then r must not return.
func (s scene) await(r *testproc.Request, cond func() bool) {
	s.Helper()
	testproc.Eventually(s, "the request waits", func() bool {
		holds := cond()
		if r.Returned() {
			token, err := r.Result()
			s.Fatalf("a request that should wait returned %v, %v", token, err)
		}
		return holds
	})
}

func (s scene) awaitTicket(p *testproc.Proc, r *testproc.Request) {
	s.Helper()
	s.await(r, func() bool { return s.hasTicket(p) })
}

// awaitVerdict returns when p, since its last SetTrap, has looked at the key and
// not granted r. The start of a second look shows that the first is over.
func (s scene) awaitVerdict(p *testproc.Proc, r *testproc.Request) {
	s.Helper()
	s.await(r, func() bool { return count(p, seam.List) >= 2 })
}

func (s scene) hasTicket(p *testproc.Proc) bool {
	s.Helper()
	return slices.ContainsFunc(s.status().Waiters, func(w lockdir.Party) bool { return w.PID == p.PID })
}

// status is what an onlooker sees.
func (s scene) status() lockdir.Status {
	s.Helper()
	locks, err := lockdir.Open(s.Dir, lockdir.ReadOnly())
	s.must(err)
	st, err := locks.Status(s.Context(), key)
	s.must(errors.Join(err, locks.Close()))
	return st
}

// busy checks that p finds the key held.
func (s scene) busy(p *testproc.Proc) {
	s.Helper()
	_, err := p.Ask(try).Result()
	s.is(err, lockdir.ErrBusy)
}

// follows waits for r's grant, and checks that its token is above last.
func (s scene) follows(r *testproc.Request, last lockdir.Token) lockdir.Token {
	s.Helper()
	token := r.Granted()
	if token <= last {
		s.Fatalf("token %d came after %d", token, last)
	}
	return token
}

// takeTurns checks that the requests are granted one at a time, in any order, with
// tokens that rise from last. It releases them, and returns the last token.
func (s scene) takeTurns(last lockdir.Token, waiting ...*testproc.Request) lockdir.Token {
	s.Helper()
	for len(waiting) > 0 {
		var i int
		testproc.Eventually(s, "a waiter is served", func() bool {
			i = slices.IndexFunc(waiting, (*testproc.Request).Returned)
			return i >= 0
		})
		served := waiting[i]
		waiting = slices.Delete(waiting, i, i+1)
		last = s.follows(served, last)
		if slices.ContainsFunc(waiting, (*testproc.Request).Returned) {
			s.Fatal("two waiters returned at once")
		}
		s.must(served.Release())
	}
	return last
}
