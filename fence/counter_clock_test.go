package fence_test

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/boot"
	"github.com/lockdir/lockdir/internal/seam"
)

// These tests run on synctest's clock, which moves only while they sleep.

// window is how far the documentation lets a counter get ahead of the clock.
const window = 10 * time.Second

// inBoot gives the counters that are opened from now on another boot. The empty one
// is unknown.
func inBoot(t *testing.T, id string) {
	old := boot.Hint
	boot.Hint = func() string { return id }
	t.Cleanup(func() { boot.Hint = old })
}

// passFileTimes moves the clock past the times that the system gives to files.
func passFileTimes() { time.Sleep(time.Until(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))) }

// lead returns how far token is ahead of the clock.
func lead(token fence.Token) time.Duration { return time.Until(time.UnixMicro(int64(token))) }

// shortRun opens the counter, draws a token above floor, and closes it.
func shortRun(t *testing.T, dir string, floor fence.Token) fence.Token {
	t.Helper()
	c, err := counterIn(dir)
	noError(t, err)
	defer func() { noError(t, c.Close()) }()
	return drawAbove(t, c, floor)
}

func TestATokenIsTheClockOrOneMoreThanTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := openCounter(t, t.TempDir())
		for _, pause := range []time.Duration{0, time.Millisecond, 6 * time.Second, time.Hour} {
			time.Sleep(pause)
			for i := range fence.Token(3) {
				if token := drawAbove(t, c, 0); token != clockToken()+i {
					t.Errorf("after %v, draw %d gives %d at %d", pause, i, token, clockToken())
				}
			}
		}
	})
}

func TestTokensRiseAfterTheDirectoryIsMovedBack(t *testing.T) {
	for _, standIn := range []string{"a new directory", "a copy"} {
		t.Run(standIn, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				inBoot(t, "one")
				dir, aside := t.TempDir(), filepath.Join(t.TempDir(), "aside")
				last := shortRun(t, dir, 0)
				noError(t, os.Rename(dir, aside))
				noError(t, os.Mkdir(dir, 0o700))
				if standIn == "a copy" {
					noError(t, os.CopyFS(dir, os.DirFS(aside)))
				}
				time.Sleep(time.Millisecond)
				last = shortRun(t, dir, last)
				noError(t, os.RemoveAll(dir))
				noError(t, os.Rename(aside, dir))
				time.Sleep(time.Millisecond)
				shortRun(t, dir, last)
			})
		})
	}
}

func TestOpenersThatAssumeARebootNeverPushTheCounterPastOneWindow(t *testing.T) {
	for name, c := range map[string]struct {
		busyBoot string
		runBoots []string
		bound    time.Duration
	}{
		"only the busy one knows the boot": {"one", []string{""}, window},
		"each run has another boot":        {"one", []string{"two", "three"}, window},
		"nobody knows the boot":            {"", []string{""}, 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				passFileTimes()
				dir := t.TempDir()
				inBoot(t, c.busyBoot)
				busy, last := openCounter(t, dir), fence.Token(0)
				time.Sleep(time.Minute)
				for run := range 30 {
					for range 1100 {
						last = drawAbove(t, busy, last)
					}
					time.Sleep(20 * time.Millisecond)
					inBoot(t, c.runBoots[run%len(c.runBoots)])
					last = shortRun(t, dir, last)
					if lead(last) > c.bound+5*time.Millisecond {
						t.Fatalf("after run %d the counter is %v ahead of the clock", run, lead(last))
					}
				}
			})
		})
	}
}

func TestShortRunsThatCannotLearnTheBootStayWithTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inBoot(t, "")
		dir, last := t.TempDir(), fence.Token(0)
		for range 30 {
			time.Sleep(10 * time.Microsecond)
			last = shortRun(t, dir, last)
		}
		if lead(last) > 0 {
			t.Errorf("the counter is %v ahead of the clock", lead(last))
		}
	})
}

func TestABusyCounterRenewsWithoutHoldingUpADraw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inBoot(t, "one")
		c := openCounter(t, t.TempDir())
		last := drawAbove(t, c, 0)
		// Every sync takes a second, so a draw that waits for one moves the clock.
		syncs := 0
		defer seam.Install(seam.Hooks{Before: func(op seam.Op, _ string) error {
			if op == seam.Sync {
				syncs++
				time.Sleep(time.Second)
			}
			return nil
		}})()
		for range 200 {
			time.Sleep(300 * time.Millisecond)
			before := time.Now()
			last = drawAbove(t, c, last)
			if waited := time.Since(before); waited > 0 {
				t.Errorf("a draw waited for %v", waited)
			}
			synctest.Wait()
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if syncs < 6 || syncs > 12 {
			t.Errorf("%d syncs in a minute", syncs)
		}
	})
}

func TestCloseWaitsForARenewal(t *testing.T) {
	dir := t.TempDir()
	inBoot(t, "one")
	shortRun(t, dir, 0)
	nearlyOver := clockToken() + fence.Token((window/2 - time.Millisecond).Microseconds())
	overwrite(t, dir, withWords(backUp(t, dir), map[int]fence.Token{reservedAt: nearlyOver, durableAt: nearlyOver}))
	c, err := counterIn(dir)
	noError(t, err)
	drawAbove(t, c, 0)
	noError(t, c.Close())
	if durable := wordOf(backUp(t, dir), durableAt); durable <= nearlyOver {
		t.Errorf("after Close, the reservation still ends at %d", durable)
	}
}

func TestAFailedRenewalIsReportedWhenTheReservationRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inBoot(t, "one")
		c := openCounter(t, t.TempDir())
		last := drawAbove(t, c, 0)
		restore := sync.OnceFunc(failSyncs(""))
		defer restore()
		time.Sleep(window - time.Second)
		last = drawAbove(t, c, last)
		time.Sleep(2 * time.Second)
		wantNoToken(t, c, syscall.EIO)
		restore()
		drawAbove(t, c, last)
	})
}

func TestSyncsAreRareWhileTheClockIsBehind(t *testing.T) {
	ahead := clockToken() + 1e12
	c := openCounter(t, dirWithFence(t, withWords(usedFence(t), map[int]fence.Token{lastAt: ahead, reservedAt: ahead})))
	last, syncs := ahead, countSyncs(t)
	for range 10_000 {
		last = drawAbove(t, c, last)
	}
	if n := syncs.Load(); n < 1 || n > 20 {
		t.Errorf("%d syncs for 10,000 tokens", n)
	}
}

func TestADrawAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inBoot(t, "one")
		c := openCounter(t, t.TempDir())
		var err error
		if n := testing.AllocsPerRun(100, func() { _, err = c.Next() }); n > 0 || err != nil {
			t.Errorf("%v allocations, %v", n, err)
		}
	})
}
