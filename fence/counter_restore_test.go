package fence_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
)

// aWhile is well past the time in which a draw changes the file, in microseconds.
const aWhile = 40_000

// backUp copies the fence file, and returns what writes the copy over it in place
// and sets its old time, as cp -p does.
func backUp(t *testing.T, dir string) (restore func()) {
	path, then := filepath.Join(dir, counterName), time.Now()
	content, err := os.ReadFile(path)
	noError(t, err)
	return func() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0) // Windows refuses to truncate a mapped file
		noError(t, err)
		_, err = f.Write(content)
		noError(t, err)
		noError(t, f.Close())
		if runtime.GOOS != "windows" {
			noError(t, os.Chtimes(path, then, then))
		}
	}
}

func TestTokensRiseAfterAnOldCopyIsWrittenOverTheFile(t *testing.T) {
	for _, first := range []string{"the last to draw", "an idle one", "a new one"} {
		t.Run(first, func(t *testing.T) {
			dir := t.TempDir()
			idle, busy := openCounter(t, dir), openCounter(t, dir)
			last := drawAbove(t, idle, 0)
			restore := backUp(t, dir)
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
			restore()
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

// The first draw after the system has written the file back changes the file's time.
func TestAnIdleFileIsNotTakenForACopy(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems may change a mapped file's time when they write it back")
	}
	const rounds = 8
	dir := t.TempDir()
	last := drawAbove(t, openCounter(t, dir), 0)
	f, err := os.Open(filepath.Join(dir, counterName))
	noError(t, err)
	defer func() { noError(t, f.Close()) }()
	syncs := countSyncs(t)
	for range rounds {
		noError(t, fsx.Sync(f))
		awaitClock(clockToken() + aWhile)
		last = drawAbove(t, openCounter(t, dir), last)
	}
	// A process that is preempted in the middle of a draw can raise a false alarm.
	if n := syncs.Load() - rounds; n > 2 {
		t.Errorf("%d of %d draws needed a sync", n, rounds)
	}
}
