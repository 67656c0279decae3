package once_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/once"
)

func TestMain(m *testing.M) {
	testproc.Role("builder", playBuilder)
	testproc.Role("tree builder", playTreeBuilder)
	leak.Main(m)
}

// site is a lock directory, and a directory for the file at path.
type site struct {
	*testing.T
	locks     *lockdir.Locker
	dir, path string
}

func newSite(t *testing.T) site {
	s := site{T: t, dir: t.TempDir()}
	s.path = filepath.Join(s.dir, "result")
	var err error
	s.locks, err = lockdir.Open(t.TempDir())
	s.want(err, nil)
	t.Cleanup(func() { s.want(s.locks.Close(), nil) })
	return s
}

func (s site) want(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got error %v, want %v", err, want)
	}
}

func (s site) file(build once.Builder, opts ...lockdir.Option) error {
	return once.File(s.Context(), s.locks, s.path, build, opts...)
}

func (s site) wantContent(want string) {
	s.Helper()
	got, err := os.ReadFile(s.path)
	s.want(err, nil)
	if string(got) != want {
		s.Fatalf("the file holds %q, want %q", got, want)
	}
}

// wantFiles lists a draft as "draft".
func (s site) wantFiles(want ...string) {
	s.Helper()
	got := testproc.Entries(s.dir)
	for i, name := range got {
		if strings.HasPrefix(name, ".lockdir-once-") {
			got[i] = "draft"
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the directory has %q, want %q", got, want)
	}
}

// key returns the one key in use.
func (s site) key() string {
	s.Helper()
	keys, err := s.locks.Keys(s.Context())
	s.want(err, nil)
	if len(keys) != 1 {
		s.Fatalf("the keys in use are %q", keys)
	}
	return keys[0]
}

// wantOneLock checks that a build of s.path is in the way of each of paths.
func (s site) wantOneLock(paths ...string) {
	s.Helper()
	s.want(s.file(func(context.Context, *os.File) error {
		for _, path := range paths {
			if err := once.File(s.Context(), s.locks, path, unwanted, lockdir.SkipIfBusy()); !errors.Is(err, lockdir.ErrBusy) {
				s.Errorf("%s: got error %v, want it to be busy", path, err)
			}
		}
		return nil
	}), nil)
}

func writing(text string) once.Builder {
	return func(_ context.Context, f *os.File) error {
		_, err := f.WriteString(text)
		return err
	}
}

func unwanted(context.Context, *os.File) error { return errors.New("built again") }

func TestManyGoroutinesBuildOnce(t *testing.T) {
	for _, inMemory := range []bool{false, true} {
		s := newSite(t)
		if inMemory {
			s.locks = lockdir.InMemory()
		}
		s.path = filepath.Join(s.dir, "new", "parents", "result")
		var builds atomic.Int32
		var callers sync.WaitGroup
		errs := make([]error, 100)
		for n := range errs {
			callers.Go(func() {
				errs[n] = s.file(func(ctx context.Context, f *os.File) error {
					builds.Add(1)
					return writing("whole")(ctx, f)
				}, lockdir.Shared())
				if errs[n] == nil {
					_, errs[n] = os.ReadFile(s.path)
				}
			})
		}
		callers.Wait()
		s.want(errors.Join(errs...), nil)
		if builds.Load() != 1 {
			t.Fatalf("it was built %d times", builds.Load())
		}
		s.wantContent("whole")
	}
}

func TestFinishedFileCostsNoLockAndADeletedOneIsBuiltAgain(t *testing.T) {
	s := newSite(t)
	s.want(s.file(writing("")), nil)
	closed := lockdir.InMemory()
	s.want(closed.Close(), nil)
	s.want(once.File(t.Context(), closed, s.path, unwanted), nil)
	s.want(os.Remove(s.path), nil)
	s.want(once.File(t.Context(), closed, s.path, unwanted), lockdir.ErrClosed)
	s.want(s.file(writing("again")), nil)
	s.wantContent("again")
	s.wantFiles("result")
}

func TestSpoiltBuildPublishesNothing(t *testing.T) {
	s := newSite(t)
	var cancel context.CancelCauseFunc
	cause := errors.New("no longer needed")
	for name, c := range map[string]struct {
		spoil func(*os.File) error
		want  error
	}{
		"fails":                   {func(*os.File) error { return fs.ErrNotExist }, fs.ErrNotExist},
		"panics":                  {func(*os.File) error { panic(cause) }, cause},
		"is cancelled, says nil":  {func(*os.File) error { cancel(cause); return nil }, cause},
		"closes its file":         {(*os.File).Close, fs.ErrClosed},
		"is broken, says nothing": {func(*os.File) error { _, err := s.locks.Break(t.Context(), s.key()); return err }, lockdir.ErrLost},
	} {
		t.Log("a build that", name)
		var ctx context.Context
		ctx, cancel = context.WithCancelCause(t.Context())
		err := func() (err error) {
			defer func() {
				if r := recover(); r != nil {
					err = r.(error)
				}
			}()
			return once.File(ctx, s.locks, s.path, func(ctx context.Context, f *os.File) error {
				s.want(writing("half")(ctx, f), nil)
				return c.spoil(f)
			})
		}()
		cancel(nil)
		s.want(err, c.want)
		s.wantFiles()
	}
	s.want(s.file(writing("whole"), lockdir.SkipIfBusy()), nil)
	s.wantContent("whole")
}

func TestReplacedDraftIsNotPublished(t *testing.T) {
	s := newSite(t)
	err := s.file(func(_ context.Context, f *os.File) error {
		s.want(errors.Join(os.Rename(f.Name(), filepath.Join(t.TempDir(), "moved")), os.WriteFile(f.Name(), []byte("not synced"), 0o600)), nil)
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "removed or replaced") {
		t.Errorf("got error %v", err)
	}
	s.wantFiles()
}

func TestBuildsMayNestButNotNeedThemselves(t *testing.T) {
	s := newSite(t)
	s.want(s.file(func(ctx context.Context, _ *os.File) error {
		s.want(once.File(ctx, s.locks, s.path, unwanted), lockdir.ErrDeadlock)
		return once.File(ctx, s.locks, filepath.Join(s.dir, "part"), writing("part"))
	}), nil)
	s.wantFiles("part", "result")
}

func TestSpellingsOfOnePathAreOneLock(t *testing.T) {
	s := newSite(t)
	t.Chdir(s.dir)
	paths := []string{"result", "./result", s.dir + "//result", "../" + filepath.Base(s.dir) + "/result"}
	if runtime.GOOS == "windows" {
		paths = append(paths, "RESULT")
	}
	s.wantOneLock(paths...)
}

func TestFileThatGotThereFirstStays(t *testing.T) {
	s := newSite(t)
	s.want(s.file(func(ctx context.Context, f *os.File) error {
		// A caller with other locks, whom this lease does not keep out.
		s.want(once.File(t.Context(), lockdir.InMemory(), s.path, writing("first")), nil)
		return writing("second")(ctx, f)
	}), nil)
	s.wantContent("first")
	s.wantFiles("result")
}

func TestSweepThatComesBeforeADraftsLockCostsNoBuild(t *testing.T) {
	s := newSite(t)
	var swept atomic.Bool
	defer seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
		if op == seam.Lock && strings.Contains(path, ".lockdir-once-") && !swept.Load() {
			swept.Store(true)
			return once.File(t.Context(), lockdir.InMemory(), filepath.Join(s.dir, "other"), writing(""))
		}
		return nil
	}})()
	s.want(s.file(writing("whole")), nil)
	s.wantContent("whole")
	s.wantFiles("other", "result")
}

// On Windows, a reader and the removal of any name of its file exclude each other.
func TestFileCanBeOpenFromTheMomentItAppears(t *testing.T) {
	s := newSite(t)
	var reader *os.File
	defer seam.Install(seam.Hooks{Before: func(_ seam.Op, path string) error {
		if strings.Contains(path, ".lockdir-once-") && reader == nil {
			reader, _ = os.Open(s.path) // nil until it appears
		}
		return nil
	}})()
	s.want(s.file(writing("whole")), nil)
	defer func() { s.want(reader.Close(), nil) }()
	s.wantFiles("result")
}

func TestBadInputIsRefused(t *testing.T) {
	s := newSite(t)
	for _, path := range []string{"", ".", s.dir, s.path + "/", s.path + "/.."} {
		s.want(once.File(t.Context(), s.locks, path, unwanted), lockdir.ErrInvalid)
	}
	s.want(s.file(nil), lockdir.ErrInvalid)
	s.wantFiles()
}

func TestABuilderThatClosesItsFileIsToldNotTo(t *testing.T) {
	err := newSite(t).file(func(_ context.Context, f *os.File) error { return f.Close() })
	if err == nil || !strings.Contains(err.Error(), "the builder must not close") {
		t.Fatalf("got error %v", err)
	}
}
