package locktest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/option"
	"github.com/lockdir/lockdir/store"
)

// background is the context of requests. A test's own has ended by the time its
// cleanups run, and those may need a lock too.
var background = context.Background()

// user is a test, or a TestMain, with the Locker that it uses.
type user struct {
	*shared
	test     testing.TB // nil for TestMain
	label    string
	deadline time.Time // zero if there is none
}

// shared is the Locker of all who use one directory at the moment. The last of
// them closes it, so that leak checks find nothing.
type shared struct {
	*lockdir.Locker
	variable string // $LOCKDIR when it was opened
	users    int
}

var lockers = struct {
	sync.Mutex
	open map[string]*shared
}{open: map[string]*shared{}}

// enterTest returns a user that lasts as long as t.
func enterTest(t testing.TB) *user {
	t.Helper()
	u, err := enter(t, t.Name())
	must(t, err)
	t.Cleanup(func() {
		t.Helper()
		report(t, u.leave())
	})
	return u
}

func enter(t testing.TB, name string) (*user, error) {
	u := &user{test: t, label: cut(packagePath() + "." + name), deadline: deadlineOf(t)}
	variable := os.Getenv("LOCKDIR")
	lockers.Lock()
	defer lockers.Unlock()
	u.shared = lockers.open[variable]
	if u.shared == nil {
		locks, err := lockdir.OpenDefault()
		if err != nil {
			return nil, err
		}
		u.shared = &shared{Locker: locks, variable: variable}
		lockers.open[variable] = u.shared
	}
	u.users++
	return u, nil
}

func (u *user) leave() error {
	lockers.Lock()
	defer lockers.Unlock()
	u.users--
	if u.users > 0 {
		return nil
	}
	delete(lockers.open, u.variable)
	return u.Close()
}

var packagePath = sync.OnceValue(func() string {
	path := filepath.Base(os.Args[0])
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" {
		path = info.Path
	}
	return strings.TrimSuffix(path, ".test")
})

// cut makes a label fit: the names of table tests can have any length.
func cut(label string) string { return label[:min(len(label), store.MaxLabel)] }

func (u *user) logf(format string, args ...any) {
	if u.test == nil {
		fmt.Fprintf(os.Stderr, "locktest: "+format+"\n", args...)
		return
	}
	u.test.Helper()
	u.test.Logf("locktest: "+format, args...)
}

// acquire tries first. That says whom it would wait for, and leaves OnWait to the
// caller.
func (u *user) acquire(key string, opts ...lockdir.Option) (*lockdir.Lease, error) {
	if u.test != nil {
		u.test.Helper()
	}
	asked, err := option.Apply(opts)
	if err == nil {
		err = (&store.Request{Key: key, Mode: asked.Mode, Label: asked.Label}).Check() // before the label is cut
	}
	if err != nil {
		return nil, &lockdir.Error{Op: "acquire", Key: key, Mode: asked.Mode, Err: err}
	}
	label := u.label
	if asked.Label != "" {
		label = cut(label + ": " + asked.Label)
	}
	opts = with(opts, lockdir.Label(label))
	lease, err := u.try(key, opts)
	busy, ok := errors.AsType[*lockdir.Error](err)
	if !ok || !errors.Is(err, lockdir.ErrBusy) {
		return lease, err
	}
	if asked.Tries() {
		return nil, err
	}
	u.logf("waiting for %.80q: %v", key, busy.InTheWay)
	start := time.Now()
	lease, err = u.wait(key, opts)
	if err == nil {
		u.logf("got %.80q after %s", key, time.Since(start).Round(time.Millisecond))
	}
	return lease, err
}

func with(opts []lockdir.Option, last lockdir.Option) []lockdir.Option {
	return append(slices.Clip(opts), last)
}
