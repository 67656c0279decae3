package fence_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
)

// aWhile is well past the time in which a draw changes the file, in microseconds.
const aWhile = 40_000

// overwrite writes the fence file in place and gives it an old time, as cp -p does.
func overwrite(t *testing.T, dir string, content []byte) {
	path := filepath.Join(dir, counterName)
	f, err := os.OpenFile(path, os.O_WRONLY, 0) // Windows refuses to truncate a mapped file
	noError(t, err)
	_, err = f.Write(content)
	noError(t, errors.Join(err, f.Close()))
	if old := time.Now().Add(-time.Hour); runtime.GOOS != "windows" {
		noError(t, os.Chtimes(path, old, old))
	}
}

func backUp(t *testing.T, dir string) []byte {
	content, err := os.ReadFile(filepath.Join(dir, counterName))
	noError(t, err)
	return content
}

// duringSyncs runs f in each sync of the fence file, but not in those that f causes.
func duringSyncs(t *testing.T, dir string, f func()) {
	inside := false
	t.Cleanup(seam.Install(seam.Hooks{Before: func(op seam.Op, path string) error {
		if op == seam.Sync && path == filepath.Join(dir, counterName) && !inside {
			inside = true
			f()
			inside = false
		}
		return nil
	}}))
}

func TestTokensRiseAfterAnOldCopyIsWrittenOverTheFile(t *testing.T) {
	for _, first := range []string{"the last to draw", "an idle one", "a new one"} {
		t.Run(first, func(t *testing.T) {
			dir := t.TempDir()
			idle, busy := openCounter(t, dir), openCounter(t, dir)
			last := drawAbove(t, idle, 0)
			backup := backUp(t, dir)
			// One that has drawn since the backup needs no help from the file's time.
			if first == "the last to draw" && runtime.GOOS != "windows" {
				awaitClock(clockToken() + 1)
			} else {
				awaitClock(clockToken() + aWhile)
			}
			for range 3000 { // into another reservation
				last = drawAbove(t, busy, last)
			}
			awaitClock(last)
			overwrite(t, dir, backup)
			order := map[string][]*fence.Counter{"the last to draw": {busy, idle}, "an idle one": {idle, busy}}[first]
			if order == nil {
				order = []*fence.Counter{openCounter(t, dir), idle, busy}
			}
			for _, c := range order {
				last = drawAbove(t, c, last)
			}
		})
	}
}

func TestACopyIsNoticedAfterTheClockWasSetBack(t *testing.T) {
	dir := t.TempDir()
	last := drawAbove(t, openCounter(t, dir), 0)
	const hour = 3600e6
	backup := withWords(backUp(t, dir), map[int]fence.Token{stampAt: clockToken() + hour})
	overwrite(t, dir, backup)
	last = drawAbove(t, openCounter(t, dir), last)
	awaitClock(last)
	overwrite(t, dir, backup)
	drawAbove(t, openCounter(t, dir), last)
}

func TestACopyIsNoticedByAProcessThatWasFrozenInItsSync(t *testing.T) {
	for _, taken := range []string{"before", "during"} {
		t.Run("taken "+taken, func(t *testing.T) {
			dir := t.TempDir()
			frozen, rival := openCounter(t, dir), openCounter(t, dir)
			last, backup, thawed := drawAbove(t, frozen, 0), backUp(t, dir), false
			for range 100_000 { // so that its next reservation reaches past the clock
				last = drawAbove(t, frozen, last)
			}
			duringSyncs(t, dir, func() {
				if thawed {
					return
				}
				if thawed = true; taken == "during" {
					backup = backUp(t, dir)
				}
				last = drawAbove(t, rival, drawAbove(t, rival, last))
				awaitClock(max(last, clockToken()) + aWhile)
				overwrite(t, dir, backup)
			})
			for !thawed {
				token, err := frozen.Next()
				if err != nil || token <= last {
					t.Fatalf("got token %d, %v; want one above %d", token, err, last)
				}
				last = token
			}
			drawAbove(t, rival, last)
		})
	}
}

func TestADrawEndsWhereEverySyncChangesTheFilesTime(t *testing.T) {
	dir, syncs := t.TempDir(), 0
	c := openCounter(t, dir)
	duringSyncs(t, dir, func() {
		if syncs++; syncs > 10 {
			t.Fatal("it goes round and round")
		}
		awaitClock(clockToken() + aWhile)
		overwrite(t, dir, backUp(t, dir))
	})
	drawAbove(t, c, 0)
}

func TestFalseAlarmsDoNotTakeTheCounterAheadOfTheClock(t *testing.T) {
	dir := t.TempDir()
	c, last := openCounter(t, dir), fence.Token(0)
	for range 10 {
		awaitClock(clockToken() + aWhile)
		overwrite(t, dir, backUp(t, dir))
		last = drawAbove(t, c, last)
	}
	if now := clockToken(); last > now+aWhile {
		t.Errorf("the counter is %d µs ahead", last-now)
	}
}

// The first draw after the system has written the file back changes the file's time.
func TestAnIdleFileIsNotTakenForACopy(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems may change a mapped file's time when they write it back")
	}
	const rounds = 8
	dir := t.TempDir()
	counters := []*fence.Counter{openCounter(t, dir), openCounter(t, dir)}
	last := drawAbove(t, counters[0], 0)
	f, err := os.Open(filepath.Join(dir, counterName))
	noError(t, err)
	defer func() { noError(t, f.Close()) }()
	syncs := countSyncs(t)
	for i := range rounds {
		noError(t, fsx.Sync(f))
		awaitClock(clockToken() + aWhile)
		last = drawAbove(t, counters[i%2], last)
	}
	// A process that is preempted in the middle of a draw can raise a false alarm.
	if n := syncs.Load() - rounds; n > 2 {
		t.Errorf("%d of %d draws needed a sync", n, rounds)
	}
}
