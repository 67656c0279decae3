package once_test

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/once"
)

// newTreeSite is a site that can be cleaned up although it has read-only trees.
func newTreeSite(t *testing.T) site {
	s := newSite(t)
	t.Cleanup(func() {
		dir, err := fsx.OpenDir(filepath.Dir(s.dir))
		s.want(err, nil)
		s.want(errors.Join(dir.RemoveTree(filepath.Base(s.dir)), dir.Close()), nil)
	})
	return s
}

func (s site) tree(build once.DirBuilder, opts ...lockdir.Option) error {
	return once.Dir(s.Context(), s.locks, s.path, build, opts...)
}

// unpacking builds a read-only tree, as Go's module cache has them.
func unpacking(text string) once.DirBuilder {
	return func(_ context.Context, draft string) error {
		return errors.Join(
			os.WriteFile(draft+"/a", []byte(text), 0o444),
			os.Mkdir(draft+"/sub", 0o777),
			os.WriteFile(draft+"/sub/b", []byte(text), 0o444),
			os.Chmod(draft+"/sub", 0o555), os.Chmod(draft, 0o555),
		)
	}
}

func (s site) wantTree(text string) {
	s.Helper()
	for _, name := range []string{"a", "sub/b"} {
		file := s
		file.path = filepath.Join(s.path, name)
		file.wantContent(text)
		info, err := os.Stat(file.path)
		s.want(err, nil)
		if info.Mode()&0o222 != 0 {
			s.Fatalf("%s has become writable", name)
		}
	}
}

// wantTop is wantFiles without what is in subdirectories.
func (s site) wantTop(want ...string) {
	s.Helper()
	entries, err := os.ReadDir(s.dir)
	s.want(err, nil)
	var got []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".lockdir-once-") {
			got = append(got, "draft"+filepath.Ext(entry.Name()[1:]))
		} else {
			got = append(got, entry.Name())
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the directory has %q, want %q", got, want)
	}
}

// playTreeBuilder is playBuilder for a tree. It pauses before its builder returns.
func playTreeBuilder(args []string) error {
	locks, err := lockdir.Open(args[0])
	if err != nil {
		return err
	}
	if len(args) > 3 {
		pauseAtEachStep(args[3])
	}
	err = once.Dir(context.Background(), locks, args[1], func(ctx context.Context, draft string) error {
		defer testproc.Pause("unpacked")
		return unpacking(args[2])(ctx, draft)
	})
	fmt.Println("returned")
	return errors.Join(err, locks.Close())
}

func (s site) treeBuilder(text string, more ...string) *testproc.Dialogue {
	return testproc.Play(s.T, "tree builder", append([]string{s.locks.Dir(), s.path, text}, more...)...)
}

func TestTreeIsBuiltOnceAndThenNeedsNoLock(t *testing.T) {
	s := newTreeSite(t)
	s.path = filepath.Join(s.dir, "new", "result") + "/"
	var builds atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			err := s.tree(func(ctx context.Context, draft string) error {
				builds.Add(1)
				return unpacking("once")(ctx, draft)
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	s.wantTree("once")
	s.want(s.locks.Close(), nil)
	s.want(s.tree(unpacking("again")), nil)
	if builds.Load() != 1 {
		t.Fatalf("it was built %d times", builds.Load())
	}
}

func TestWholeTreeIsSyncedBeforeItsRenameAndTheParentAfter(t *testing.T) {
	s := newTreeSite(t)
	parent, err := fsx.Resolve(s.dir)
	s.want(err, nil)
	var draft string
	var steps []string
	defer seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
		if (op == seam.Sync || op == seam.Rename) && strings.HasPrefix(path, parent) {
			short := strings.NewReplacer(draft, "draft", strings.TrimSuffix(draft, ".d"), "guard", parent, "parent")
			steps = append(steps, fmt.Sprint(op, " ", filepath.ToSlash(short.Replace(path))))
		}
		return nil
	}})()
	s.want(s.tree(func(ctx context.Context, path string) error {
		draft = path
		return unpacking("")(ctx, path)
	}), nil)
	want := []string{"sync draft", "sync draft/a", "sync draft/sub", "sync draft/sub/b"}
	if runtime.GOOS == "windows" {
		want = []string{"sync draft/a", "sync draft/sub/b"}
	}
	slices.Sort(steps[:min(len(want), len(steps))])
	if want := append(want, "sync guard", "rename parent/result", "sync parent"); !slices.Equal(steps, want) {
		t.Fatalf("the steps were %q, want %q", steps, want)
	}
}

func TestTreeThatFailsLeavesNothing(t *testing.T) {
	failure := errors.New("the builder's own error")
	for name, c := range map[string]struct {
		end  func(s site, cancel func()) error
		want error
	}{
		"error":     {func(site, func()) error { return failure }, failure},
		"panic":     {func(site, func()) error { panic(failure) }, failure},
		"cancelled": {func(_ site, cancel func()) error { cancel(); return nil }, context.Canceled},
		"lost": {func(s site, _ func()) error {
			_, err := s.locks.Break(s.Context(), s.key())
			return err
		}, lockdir.ErrLost},
		"sync fails": {func(s site, _ func()) error {
			s.Cleanup(seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
				if op == seam.Sync && filepath.Base(path) == "b" {
					return failure
				}
				return nil
			}}))
			return nil
		}, failure},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTreeSite(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var err error
			defer func() {
				if thrown, ok := recover().(error); ok {
					err = thrown
				}
				s.want(err, c.want)
				s.wantTop()
			}()
			err = once.Dir(ctx, s.locks, s.path, func(ctx context.Context, draft string) error {
				s.want(unpacking("")(ctx, draft), nil)
				return c.end(s, cancel)
			})
		})
	}
}

func TestTreeNeverReplacesWhatCameFirst(t *testing.T) {
	s := newTreeSite(t)
	s.want(s.tree(func(ctx context.Context, draft string) error {
		// A caller with other locks publishes an empty tree meanwhile.
		s.want(once.Dir(ctx, lockdir.InMemory(), s.path, func(context.Context, string) error { return nil }), nil)
		return unpacking("second")(ctx, draft)
	}), nil)
	s.wantFiles("result")

	s.want(os.Remove(s.path), nil)
	s.want(s.tree(func(context.Context, string) error { return os.WriteFile(s.path, []byte("a file"), 0o666) }), lockdir.ErrInvalid)
	s.want(s.tree(unpacking("")), lockdir.ErrInvalid)
	s.wantContent("a file")
	s.wantFiles("result")
}

func TestDirRefusesBadInput(t *testing.T) {
	s := newTreeSite(t)
	s.want(s.tree(nil), lockdir.ErrInvalid)
	for _, path := range []string{"", "/", ".", s.path + "/.."} {
		s.want(once.Dir(t.Context(), s.locks, path, unpacking("")), lockdir.ErrInvalid)
	}
	s.wantTop()
}

func TestTreeWhoseGuardWasDeletedIsNotPublished(t *testing.T) {
	s := newTreeSite(t)
	err := s.tree(func(_ context.Context, draft string) error {
		s.want(fsx.Remove(strings.TrimSuffix(draft, ".d")), nil)
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "removed or replaced") {
		t.Fatalf("got error %v", err)
	}
	s.wantTop()
}

func TestTreesOfDeadBuildersGoAndThoseOfLiveOnesStay(t *testing.T) {
	s := newTreeSite(t)
	live := s.treeBuilder("live")
	live.Expect("unpacked")
	other := s
	other.path = filepath.Join(s.dir, "other")
	doomed := other.treeBuilder("doomed")
	doomed.Expect("unpacked")
	doomed.Kill()
	s.wantTop("draft", "draft.d", "draft", "draft.d")
	s.want(other.file(writing("")), nil)
	s.wantTop("draft", "draft.d", "other")
	live.Say("")
	live.Succeed()
	s.wantTree("live")
	s.wantTop("other", "result")
}

func TestKillAtAnyStepLeavesAWholeTreeOrNone(t *testing.T) {
	for last := 1; ; last++ {
		s := newTreeSite(t)
		child := s.treeBuilder("the child", filepath.Join(filepath.Base(filepath.Dir(s.dir)), filepath.Base(s.dir)))
		steps := []string{child.Line()}
		for len(steps) < last {
			child.Say("")
			steps = append(steps, child.Line())
		}
		child.Kill()

		want := "the child"
		renamed := slices.Contains(steps[:last-1], "rename result")
		if !renamed {
			_, err := os.Lstat(s.path)
			s.want(err, fs.ErrNotExist)
			want = "rebuilt"
		}
		s.want(s.tree(unpacking("rebuilt")), nil)
		s.wantTree(want)
		s.want(once.Dir(t.Context(), s.locks, filepath.Join(s.dir, "next"), unpacking("")), nil)
		s.wantTop("next", "result")
		if steps[last-1] == "returned" {
			if !renamed {
				t.Fatalf("no rename among %q", steps)
			}
			return
		}
	}
}
