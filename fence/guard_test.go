package fence_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/testproc"
)

// guarded is a guard in a directory of its own.
type guarded struct {
	*testing.T
	*fence.Guard
	dir, record string
}

func newGuarded(t *testing.T) guarded {
	dir := t.TempDir()
	return guarded{T: t, dir: dir, record: filepath.Join(dir, "data.fence")}.reopen()
}

func (g guarded) reopen() guarded {
	g.Helper()
	var err error
	g.Guard, err = fence.NewGuard(g.record)
	g.want(err, nil)
	return g
}

func (g guarded) want(err, want error) {
	g.Helper()
	if !errors.Is(err, want) {
		g.Fatalf("got error %v, want %v", err, want)
	}
}

// offer checks what Do returns, and that it ran the write exactly if that is nil.
func (g guarded) offer(token fence.Token, want error) {
	g.Helper()
	ran := false
	g.want(g.Do(g.Context(), token, func() error { ran = true; return nil }), want)
	if ran != (want == nil) {
		g.Fatalf("token %d: the write ran: %t", token, ran)
	}
}

func (g guarded) wantLast(want fence.Token) {
	g.Helper()
	last, err := g.Last(g.Context())
	g.want(err, nil)
	if last != want {
		g.Fatalf("the last token is %d, want %d", last, want)
	}
}

func (g guarded) read(name string) string {
	g.Helper()
	text, err := os.ReadFile(filepath.Join(g.dir, name))
	g.want(err, nil)
	return string(text)
}

func (g guarded) wantFiles(want ...string) {
	g.Helper()
	if got := testproc.Entries(g.dir); !slices.Equal(got, want) {
		g.Fatalf("the directory has %q, want %q", got, want)
	}
}

func TestGuardAcceptsEqualAndNewerAndRemembers(t *testing.T) {
	g := newGuarded(t)
	g.wantLast(0)
	g.offer(0, fence.ErrStale)
	g.wantFiles()
	g.offer(10, nil)
	g.offer(10, nil)
	g.offer(9, fence.ErrStale)
	g = g.reopen()
	g.offer(9, fence.ErrStale)
	g.offer(fence.MaxToken, nil)
	g.offer(10, fence.ErrStale)
	g.wantLast(fence.MaxToken)
	g.wantFiles("data.fence")
}

func TestGuardKeepsTheTokenOfAWriteThatFailsOrPanics(t *testing.T) {
	g := newGuarded(t)
	g.want(g.Do(t.Context(), 5, func() error { return fs.ErrNotExist }), fs.ErrNotExist)
	g.offer(4, fence.ErrStale)
	func() {
		defer func() { g.want(recover().(error), fs.ErrClosed) }()
		_ = g.Do(t.Context(), 6, func() error { panic(fs.ErrClosed) })
	}()
	g.offer(5, fence.ErrStale)
	g.reopen().offer(6, nil)
}

func TestGuardRefusesBadInput(t *testing.T) {
	g := newGuarded(t)
	says := func(err error, cause string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error that says %q", err, cause)
		}
	}
	for path, cause := range map[string]string{
		"":             "does not name a file",
		g.record + "/": "does not name a file",
		g.dir:          "is not a regular file",
	} {
		_, err := fence.NewGuard(path)
		says(err, cause)
		says(fence.WriteFile(t.Context(), 1, path, nil, 0o600), cause)
	}
	orphan := filepath.Join(g.dir, "missing", "record")
	_, err := fence.NewGuard(orphan)
	g.want(err, os.ErrNotExist)
	g.want(fence.WriteFile(t.Context(), 1, orphan, nil, 0o600), os.ErrNotExist)
	says(g.Do(t.Context(), fence.MaxToken+1, func() error { return nil }), "is not a token")
	says(g.Do(t.Context(), 1, nil), "the write is nil")
	g.wantFiles()
}

func TestGuardTakesNoDamagedRecordForAnEarlierOne(t *testing.T) {
	g := newGuarded(t)
	g.offer(987654321, nil)
	sound := g.read("data.fence")
	damaged := []string{sound + "\n", strings.Repeat("\x00", len(sound)), "1\n"}
	for i := range len(sound) {
		flipped := []byte(sound)
		flipped[i] ^= 1
		damaged = append(damaged, sound[:i], string(flipped))
	}
	for _, text := range damaged {
		g.want(os.WriteFile(g.record, []byte(text), 0o600), nil)
		g.offer(fence.MaxToken, fence.ErrDamaged)
		_, err := g.Last(t.Context())
		g.want(err, fence.ErrDamaged)
		if g.read("data.fence") != text {
			t.Fatalf("the record %q was overwritten", text)
		}
	}
	// What the error says to do works without a restart.
	g.want(os.Remove(g.record), nil)
	g.offer(1, nil)
}

func TestGuardWaitEndsWithItsContext(t *testing.T) {
	g := newGuarded(t)
	cause := errors.New("out of patience")
	never := func() error { return errors.New("the write ran") }
	ended, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	g.want(g.Do(ended, 9, never), cause)
	g.want(g.Do(t.Context(), 1, func() error {
		for _, rival := range []guarded{g, g.reopen()} {
			ctx, cancel := context.WithTimeoutCause(t.Context(), 10*time.Millisecond, cause)
			err := rival.Do(ctx, 9, never)
			cancel()
			g.want(err, cause)
			g.want(err, context.DeadlineExceeded)
		}
		return nil
	}), nil)
	g.wantLast(1)
}

func init() {
	// Two goroutines offer rising tokens. Each write adds its token to a journal, by
	// reading and rewriting it, which loses entries unless writes take turns.
	testproc.Role("guard rival", func(args []string) error {
		guard, err := fence.NewGuard(args[0])
		if err != nil {
			return err
		}
		testproc.Pause("ready")
		var rivals sync.WaitGroup
		for range 2 {
			rivals.Go(func() {
				for n := range 100 {
					token := fence.Token(1 + n/10)
					err := guard.Do(context.Background(), token, func() error {
						old, _ := os.ReadFile(args[1]) // missing at first
						return os.WriteFile(args[1], fmt.Appendln(old, token), 0o600)
					})
					if !errors.Is(err, fence.ErrStale) {
						fmt.Println(err)
					}
				}
			})
		}
		rivals.Wait()
		return nil
	})
}

func TestGuardedWritesOfRivalProcessesTakeTurnsInTokenOrder(t *testing.T) {
	g := newGuarded(t)
	var rivals []*testproc.Dialogue
	for range 4 {
		rivals = append(rivals, testproc.Play(t, "guard rival", g.record, filepath.Join(g.dir, "journal")))
	}
	for _, rival := range rivals {
		rival.Expect("ready")
	}
	for _, rival := range rivals {
		rival.Say("")
	}
	accepted := 0
	for _, rival := range rivals {
		for _, result := range strings.Split(rival.Succeed(), "\n") {
			accepted++
			if result != "<nil>" {
				t.Fatalf("a write failed: %s", result)
			}
		}
	}
	var tokens []int
	for _, entry := range strings.Fields(g.read("journal")) {
		token, err := strconv.Atoi(entry)
		g.want(err, nil)
		tokens = append(tokens, token)
	}
	if len(tokens) != accepted || !slices.IsSorted(tokens) {
		t.Fatalf("%d writes were accepted, and the journal has %d: %v", accepted, len(tokens), tokens)
	}
	g.wantLast(10)
	g.wantFiles("data.fence", "journal")
}

func TestWriteFileRefusesAStaleToken(t *testing.T) {
	g := newGuarded(t)
	t.Chdir(g.dir)
	g.want(fence.WriteFile(t.Context(), 0, "data", []byte("none"), 0o600), fence.ErrStale)
	g.wantFiles()
	g.want(fence.WriteFile(t.Context(), 2, "data", []byte("the first"), 0o600), nil)
	g.want(fence.WriteFile(t.Context(), 2, "./data", []byte("second"), 0o600), nil)
	g.want(fence.WriteFile(t.Context(), 1, filepath.Join(g.dir, "data"), []byte("stale"), 0o600), fence.ErrStale)
	if got := g.read("data"); got != "second" {
		t.Fatalf("the file holds %q", got)
	}
	g.wantLast(2)
	g.wantFiles("data", "data.fence")
}
