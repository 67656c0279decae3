package fence_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/seam"
)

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
			for range 3000 {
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

func TestTokensRiseAfterACopyWithAStampFromTheFuture(t *testing.T) {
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

// A disk image that is rolled back shows nothing: the file has its old content, its
// old identity and its old times. To the same effect, the file's times here are all
// long past.
func TestTokensRiseAfterARollbackThatLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passFileTimes()
		dir := t.TempDir()
		last := shortRun(t, dir, 0)
		image := backUp(t, dir)
		for _, pause := range []time.Duration{time.Millisecond, time.Millisecond, time.Hour, time.Millisecond} {
			time.Sleep(pause)
			last = shortRun(t, dir, last)
			overwrite(t, dir, image)
		}
	})
}

func TestTokensRiseAfterACopyArrivesDuringASync(t *testing.T) {
	for _, taken := range []string{"before", "during"} {
		t.Run("taken "+taken, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				frozen, rival := openCounter(t, dir), openCounter(t, dir)
				last, backup := drawAbove(t, frozen, 0), backUp(t, dir)
				var overtaking fence.Token
				duringSyncs(t, dir, func() {
					if overtaking != 0 {
						return
					}
					if taken == "during" {
						backup = backUp(t, dir)
					}
					overtaking = drawAbove(t, rival, drawAbove(t, rival, last))
					awaitClock(overtaking)
					overwrite(t, dir, backup)
				})
				time.Sleep(time.Hour)
				token := drawAbove(t, frozen, last)
				if reserved := wordOf(backUp(t, dir), reservedAt); overtaking == 0 || token >= overtaking || token > reserved {
					t.Errorf("token %d, overtaken by %d, with %d reserved", token, overtaking, reserved)
				}
				drawAbove(t, rival, drawAbove(t, frozen, overtaking))
			})
		})
	}
}

func TestADrawEndsWhereASyncOutlastsItsReservation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, syncs := t.TempDir(), 0
		c := openCounter(t, dir)
		duringSyncs(t, dir, func() {
			syncs++
			if syncs > 1 {
				t.Fatal("it goes round and round")
			}
			time.Sleep(2 * window)
		})
		drawAbove(t, c, 0)
	})
}
