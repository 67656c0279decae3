package once_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/once"
)

// pauseAtEachStep pauses before each operation on a path that has dir in it.
func pauseAtEachStep(dir string) {
	seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
		if _, name, ok := strings.Cut(path, dir); ok {
			testproc.Pause(fmt.Sprintf("%s %.13s", op, strings.TrimLeft(name, `/\`)))
		}
		return nil
	}})
}

// playBuilder asks for a file, and says what it finds in it. If it builds, it pauses
// halfway. With a fourth argument it pauses before each operation beside the file.
func playBuilder(args []string) error {
	locks, err := lockdir.Open(args[0])
	if err != nil {
		return err
	}
	if len(args) > 3 {
		pauseAtEachStep(args[3])
	}
	err = once.File(context.Background(), locks, args[1], func(ctx context.Context, f *os.File) error {
		err := writing("built by ")(ctx, f)
		testproc.Pause("halfway")
		return errors.Join(err, writing(args[2])(ctx, f))
	})
	if err := errors.Join(err, locks.Close()); err != nil {
		return err
	}
	text, err := os.ReadFile(args[1])
	fmt.Println(string(text))
	return err
}

func (s site) builder(name string, more ...string) *testproc.Dialogue {
	return testproc.Play(s.T, "builder", append([]string{s.locks.Dir(), s.path, name}, more...)...)
}

func TestWaitingProcessTakesOverFromAKilledBuilder(t *testing.T) {
	s := newSite(t)
	doomed := s.builder("doomed")
	doomed.Expect("halfway")
	var waiters []*testproc.Dialogue
	for n := range 4 {
		waiters = append(waiters, s.builder(strconv.Itoa(n)))
		testproc.Eventually(t, "it waits", func() bool {
			st, err := s.locks.Status(t.Context(), s.key())
			s.want(err, nil)
			return len(st.Waiters) > n
		})
	}
	doomed.Kill()
	waiters[0].Expect("halfway")
	s.wantFiles("draft")
	waiters[0].Say("")
	for _, waiter := range waiters {
		if said := waiter.Succeed(); said != "built by 0" {
			t.Errorf("a waiter said %q", said)
		}
	}
	s.wantFiles("result")
}

func TestDraftsOfDeadBuildersGoAndThoseOfLiveOnesStay(t *testing.T) {
	s := newSite(t)
	live := s.builder("the live one")
	live.Expect("halfway")
	other := s
	for n := range 4 {
		other.path = filepath.Join(s.dir, fmt.Sprint("other", n))
		doomed := other.builder("doomed")
		doomed.Expect("halfway")
		doomed.Kill()
		s.wantFiles("draft", "draft")
	}
	live.Say("")
	live.Succeed()
	s.wantContent("built by the live one")
	s.want(other.file(writing("")), nil)
	s.wantFiles("other3", "result")
}

// The builder is in another process and goes on at once, before it can have been told.
func TestBuilderThatLostItsLeasePublishesNothing(t *testing.T) {
	s := newSite(t)
	loser := s.builder("the loser")
	loser.Expect("halfway")
	_, err := s.locks.Break(t.Context(), s.key())
	s.want(err, nil)
	s.want(s.file(func(ctx context.Context, f *os.File) error {
		loser.Say("")
		if said, code := loser.Finish(); code != 1 || !strings.Contains(said, "lease lost") {
			t.Errorf("the loser exited with %d, and said %q", code, said)
		}
		s.wantFiles("draft")
		return writing("by the successor")(ctx, f)
	}), nil)
	s.wantContent("by the successor")
}

func TestKillAtAnyStepLeavesAllOrNothing(t *testing.T) {
	for last := 1; ; last++ {
		s := newSite(t)
		// Unlike its whole path, this part is the same once links are resolved.
		child := s.builder("the child", filepath.Join(filepath.Base(filepath.Dir(s.dir)), filepath.Base(s.dir)))
		steps := []string{child.Line()}
		for len(steps) < last {
			child.Say("")
			steps = append(steps, child.Line())
		}
		child.Kill()

		named := slices.IndexFunc(steps[:last-1], func(step string) bool { return step == "link result" || step == "rename result" })
		s.want(s.file(writing("rebuilt")), nil)
		if named < 0 {
			s.wantContent("rebuilt")
		} else {
			s.wantContent("built by the child")
		}
		s.want(once.File(t.Context(), s.locks, filepath.Join(s.dir, "next"), writing("")), nil)
		s.wantFiles("next", "result")

		if steps[last-1] == "built by the child" {
			if sync := slices.Index(steps, "sync .lockdir-once"); sync < slices.Index(steps, "halfway") || sync > named || !slices.Contains(steps[named:], "sync ") {
				t.Fatalf("want a sync of the content, its naming, and a sync of the directory: %q", steps)
			}
			return
		}
	}
}
