package fence_test

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
)

const counterName = "fence"

func counterIn(path string) (*fence.Counter, error) {
	dir, err := fsx.OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close() //nolint:errcheck // only read
	return fence.OpenCounter(dir, counterName)
}

func openCounter(t *testing.T, dir string) *fence.Counter {
	t.Helper()
	c, err := counterIn(dir)
	noError(t, err)
	t.Cleanup(func() { noError(t, c.Close()) })
	return c
}

func drawAbove(t *testing.T, c *fence.Counter, floor fence.Token) fence.Token {
	t.Helper()
	token, err := c.Next()
	if err != nil || token <= floor || token > fence.MaxToken {
		t.Fatalf("got token %d, %v; want one above %d", token, err, floor)
	}
	return token
}

func clockToken() fence.Token { return fence.Token(time.Now().UnixMicro()) }

func awaitClock(token fence.Token) {
	for clockToken() < token {
		time.Sleep(time.Millisecond)
	}
}

func TestCountersOnOneFileGiveOneRisingSeries(t *testing.T) {
	dir, last := t.TempDir(), clockToken()
	counters := []*fence.Counter{openCounter(t, dir), openCounter(t, dir)}
	for i := range 3000 {
		if i == 2000 {
			counters = append(counters, openCounter(t, dir))
		}
		last = drawAbove(t, counters[i%len(counters)], last)
	}
}

func TestGoroutinesNeverShareAToken(t *testing.T) {
	c := openCounter(t, t.TempDir())
	drawn := make([][]fence.Token, 8)
	var all sync.WaitGroup
	for i := range drawn {
		all.Go(func() {
			for range 3000 {
				token, err := c.Next()
				if err != nil {
					t.Error(err)
					return
				}
				drawn[i] = append(drawn[i], token)
			}
		})
	}
	all.Wait()
	risingAndDistinct(t, drawn)
}

// risingAndDistinct checks the tokens of several drawers, and returns the highest.
func risingAndDistinct(t *testing.T, drawn [][]fence.Token) fence.Token {
	t.Helper()
	for i, tokens := range drawn {
		if !slices.IsSorted(tokens) {
			t.Errorf("the tokens of drawer %d go back", i)
		}
	}
	all := slices.Concat(drawn...)
	slices.Sort(all)
	if n := len(all); len(slices.Compact(slices.Clone(all))) != n {
		t.Error("a token was given twice")
	}
	return slices.Max(all)
}

const drawVariable = "FENCE_TEST_DRAW"

// drawForever is a child's work. It ends when its parent stops reading.
func drawForever(dir string) {
	c, err := counterIn(dir)
	for err == nil {
		var token fence.Token
		if token, err = c.Next(); err == nil {
			_, err = fmt.Println(token)
		}
	}
	log.Fatal(err)
}

func TestProcessesThatRaceToCreateAndAreKilledNeverShareAToken(t *testing.T) {
	dir := t.TempDir()
	program, err := os.Executable()
	noError(t, err)
	drawn := make([][]fence.Token, 4)
	var all sync.WaitGroup
	for i := range drawn {
		cmd := exec.Command(program)
		cmd.Env, cmd.Stderr = append(os.Environ(), drawVariable+"="+dir), os.Stderr
		out, err := cmd.StdoutPipe()
		noError(t, err)
		noError(t, cmd.Start())
		all.Go(func() {
			enough := 2000 * (i + 1)
			for lines := bufio.NewScanner(out); lines.Scan(); {
				token, err := fence.ParseToken(lines.Text())
				if drawn[i] = append(drawn[i], token); err == nil && len(drawn[i]) == enough {
					err = cmd.Process.Kill()
				}
				if err != nil {
					t.Error(err)
				}
			}
			if err := cmd.Wait(); len(drawn[i]) < enough {
				t.Errorf("child %d ended by itself: %v", i, err)
			}
		})
	}
	all.Wait()
	drawAbove(t, openCounter(t, dir), risingAndDistinct(t, drawn))
}

func countSyncs(t *testing.T) *atomic.Int64 {
	var syncs atomic.Int64
	t.Cleanup(seam.Install(seam.Hooks{Before: func(op seam.Op, _ string) error {
		if op == seam.Sync {
			syncs.Add(1)
		}
		return nil
	}}))
	return &syncs
}

func TestSyncsAreRare(t *testing.T) {
	c := openCounter(t, t.TempDir())
	last := drawAbove(t, c, 0)
	syncs := countSyncs(t)
	for range 30_000 {
		last = drawAbove(t, c, last)
	}
	// Three, and as many again for each false alarm of a draw that was preempted.
	if n := syncs.Load(); n < 1 || n > 12 {
		t.Errorf("%d syncs for 30,000 tokens", n)
	}
}

func TestNoTokenIsGivenBeforeItsReservationIsOnTheDisk(t *testing.T) {
	dir := t.TempDir()
	c := openCounter(t, dir)
	for _, failing := range []string{filepath.Join(dir, counterName), dir} {
		restore := seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
			if op == seam.Sync && path == failing {
				return syscall.EIO
			}
			return nil
		}})
		for range 2 {
			if token, err := c.Next(); token != 0 || !errors.Is(err, syscall.EIO) {
				t.Errorf("while %s cannot be synced: got token %d, %v", failing, token, err)
			}
		}
		restore()
	}
	drawAbove(t, c, 0)
}

func TestADeletedFileIsNoticedAndItsSuccessorStartsFromTheClock(t *testing.T) {
	dir := t.TempDir()
	old := openCounter(t, dir)
	inPlace := func(want bool) {
		t.Helper()
		if got, err := old.InPlace(); got != want || err != nil {
			t.Errorf("InPlace is %v, %v; want %v", got, err, want)
		}
	}
	last := drawAbove(t, old, 0)
	inPlace(true)
	noError(t, fsx.Remove(filepath.Join(dir, counterName)))
	inPlace(false)
	awaitClock(last) // it may be coarse
	drawAbove(t, openCounter(t, dir), last)
	inPlace(false)
}

func TestAClosedCounterGivesNoToken(t *testing.T) {
	c, err := counterIn(t.TempDir())
	noError(t, err)
	noError(t, c.Close())
	openCounter(t, t.TempDir()) // likely to be mapped at the same address
	if token, err := c.Next(); token != 0 || !errors.Is(err, os.ErrClosed) {
		t.Errorf("got token %d, %v", token, err)
	}
}
