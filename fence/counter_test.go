package fence_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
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
	for clockToken() <= token {
		time.Sleep(time.Millisecond)
	}
}

func TestCountersOnOneFileGiveOneRisingSeries(t *testing.T) {
	dir, last := t.TempDir(), clockToken()-1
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

// The drawer prints tokens until it is killed, or its parent stops reading.
func init() {
	testproc.Role("drawer", func(args []string) error {
		testproc.Pause("ready")
		c, err := counterIn(args[0])
		if err != nil {
			return err
		}
		for {
			token, err := c.Next()
			if err != nil {
				return err
			}
			fmt.Println(token)
		}
	})
}

func TestProcessesThatRaceToCreateAndAreKilledNeverShareAToken(t *testing.T) {
	dir := t.TempDir()
	drawers := make([]*testproc.Dialogue, 4)
	for i := range drawers {
		drawers[i] = testproc.Play(t, "drawer", dir)
		drawers[i].Expect("ready")
	}
	for _, drawer := range drawers {
		drawer.Say("go")
	}
	drawn := make([][]fence.Token, len(drawers))
	note := func(i int, line string) {
		token, err := fence.ParseToken(line)
		noError(t, err)
		drawn[i] = append(drawn[i], token)
	}
	for first, victim := range drawers {
		for range 2000 {
			for i := first; i < len(drawers); i++ {
				note(i, drawers[i].Line())
			}
		}
		noError(t, victim.Process.Kill())
		rest, _ := victim.Finish()
		for line := range strings.Lines(rest) {
			note(first, line)
		}
	}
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
	synctest.Test(t, func(t *testing.T) {
		inBoot(t, "one")
		dir := t.TempDir()
		c := openCounter(t, dir)
		last := drawAbove(t, c, 0)
		syncs := countSyncs(t)
		for range 3000 {
			time.Sleep(time.Millisecond)
			last = drawAbove(t, c, last)
		}
		last = shortRun(t, dir, last)
		if n := syncs.Load(); n != 0 {
			t.Errorf("%d syncs for 3,000 tokens in three seconds", n)
		}
		time.Sleep(time.Hour)
		drawAbove(t, c, drawAbove(t, c, last))
		if n := syncs.Load(); n != 1 {
			t.Errorf("%d syncs after a quiet spell", n)
		}
	})
}

// failSyncs makes the syncs of every path with that suffix fail with EIO.
func failSyncs(suffix string) (restore func()) {
	return seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
		if op == seam.Sync && strings.HasSuffix(path, suffix) {
			return syscall.EIO
		}
		return nil
	}})
}

func wantNoToken(t *testing.T, c *fence.Counter, cause error) {
	t.Helper()
	if token, err := c.Next(); token != 0 || !errors.Is(err, cause) {
		t.Errorf("got token %d, %v; want %v", token, err, cause)
	}
}

func TestNoTokenIsGivenBeforeItsReservationIsOnTheDisk(t *testing.T) {
	dir := t.TempDir()
	c := openCounter(t, dir)
	for _, failing := range []string{filepath.Join(dir, counterName), dir} {
		restore := failSyncs(failing)
		wantNoToken(t, c, syscall.EIO)
		wantNoToken(t, c, syscall.EIO)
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
	wantNoToken(t, c, os.ErrClosed)
}
