package fence_test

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
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

func init() {
	// It writes its token to the file "data", and asks before each file operation.
	testproc.Role("guard writer", func(args []string) error {
		token, err := fence.ParseToken(args[1])
		if err != nil {
			return err
		}
		failAt, _ := strconv.Atoi(args[2])
		seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
			path = filepath.Base(path)
			if path == filepath.Base(args[0]) {
				path = "."
			}
			testproc.Pause(string(op) + " " + path)
			failAt--
			if failAt == 0 {
				return errors.New("the disk fails")
			}
			return nil
		}})
		err = fence.WriteFile(context.Background(), token, filepath.Join(args[0], "data"), []byte(args[1]), 0o600)
		fmt.Println("returned", err)
		return nil
	})
}

// stepper is a child in the middle of a WriteFile.
type stepper struct {
	*testproc.Dialogue
	steps []string // the last has not been made yet
}

func (g guarded) stepper(token, failAt int) *stepper {
	s := &stepper{Dialogue: testproc.Play(g.T, "guard writer", g.dir, strconv.Itoa(token), strconv.Itoa(failAt))}
	s.steps = []string{s.Line()}
	return s
}

// until goes on until stop says so, and reports whether WriteFile returned first.
func (s *stepper) until(stop func(next string) bool) (returned bool) {
	for {
		next := s.steps[len(s.steps)-1]
		returned = strings.HasPrefix(next, "returned")
		if returned || stop(next) {
			return returned
		}
		s.Say("")
		s.steps = append(s.steps, s.Line())
	}
}

func (s *stepper) upTo(step string) bool {
	return s.until(func(next string) bool { return next == step })
}

// wantDurability finishes s, and checks its syncs and its writes to the record.
func (g guarded) wantDurability(s *stepper, want ...string) {
	g.Helper()
	s.upTo("")
	got := slices.DeleteFunc(s.steps, func(step string) bool {
		return !strings.HasPrefix(step, "sync") && step != "write data.fence" && !strings.HasPrefix(step, "returned")
	})
	want = append(want, "sync data.fence.tmp", "sync .", "returned <nil>")
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		g.Fatalf("the steps were %q, want %q", got, want)
	}
}

func TestGuardSyncsANewTokenBeforeTheWriteAndNeverAgain(t *testing.T) {
	g := newGuarded(t)
	raise := []string{"write data.fence", "sync data.fence", "write data.fence"}
	g.wantDurability(g.stepper(10, 0), slices.Concat([]string{"sync .lockdir-temp-", "sync ."}, raise)...)
	g.wantDurability(g.stepper(10, 0))
	g.wantDurability(g.stepper(11, 0), raise...)

	// A token that is in the record is not therefore on the disk.
	doomed := g.stepper(12, 0)
	doomed.upTo("sync data.fence")
	doomed.Kill()
	g.wantLast(12)
	g.wantDurability(g.stepper(12, 0), raise...)
}

func TestGuardHoldsBackANewerWriteUntilTheOlderEnds(t *testing.T) {
	for _, killed := range []bool{false, true} {
		g := newGuarded(t)
		older := g.stepper(1, 0)
		older.upTo("sync data.fence.tmp")
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		path := filepath.Join(g.dir, "data")
		g.want(fence.WriteFile(ctx, 2, path, []byte("2"), 0o600), context.DeadlineExceeded)
		cancel()

		newer := make(chan error, 1)
		go func() { newer <- fence.WriteFile(t.Context(), 2, path, []byte("2"), 0o600) }()
		if killed {
			older.Kill()
		} else {
			older.upTo("")
		}
		g.want(<-newer, nil)
		if g.read("data") != "2" {
			t.Fatalf("the file holds %q", g.read("data"))
		}
		g.wantFiles("data", "data.fence")
	}
}

func TestWriteFileSurvivesAKillOrAFaultAtEveryStep(t *testing.T) {
	for _, fate := range []string{"killed", "fault"} {
		for _, old := range []string{"", "10"} {
			t.Run(fate+" over "+strconv.Quote(old), func(t *testing.T) {
				t.Parallel()
				step := 1
				for newGuarded(t).interrupt(old, step, fate == "killed") {
					step++
				}
				if step < 10 {
					t.Fatalf("only %d steps were tried", step)
				}
			})
		}
	}
}

// interrupt spoils a write of token 20 at a step, and reports whether it has so many.
func (g guarded) interrupt(old string, step int, kill bool) (more bool) {
	path := filepath.Join(g.dir, "data")
	if old != "" {
		g.want(fence.WriteFile(g.Context(), 10, path, []byte(old), 0o600), nil)
	}
	s := g.stepper(20, step)
	s.until(func(string) bool { return kill && len(s.steps) == step })
	s.Kill()

	content, err := os.ReadFile(path)
	if err != nil {
		g.want(err, os.ErrNotExist)
	}
	last, err := g.Last(g.Context())
	g.want(err, nil)
	isNew := string(content) == "20"
	if isNew && last != 20 || !isNew && (string(content) != old || slices.Contains(s.steps, "returned <nil>")) || old != "" && last < 10 {
		g.Fatalf("after %q the file holds %q, and the guard has token %d", s.steps, content, last)
	}
	g.want(fence.WriteFile(g.Context(), 20, path, []byte("again"), 0o600), nil)
	g.offer(10, fence.ErrStale)
	g.want(fence.WriteFile(g.Context(), 1, filepath.Join(g.dir, "next"), nil, 0o600), nil)
	g.wantFiles("data", "data.fence", "next", "next.fence")
	return len(s.steps) > step || !strings.HasPrefix(s.steps[len(s.steps)-1], "returned")
}
