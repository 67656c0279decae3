package lockdir_test

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// Most of these tests run on the fake clock of package synctest, so their sleeps take no time.

// wantLines matches each line of text with a pattern.
func wantLines(t *testing.T, text string, patterns ...string) {
	t.Helper()
	whole := ""
	for _, pattern := range patterns {
		whole += "lockdir: " + pattern + "\n"
	}
	if !regexp.MustCompile(`\A` + whole + `\z`).MatchString(text) {
		t.Fatalf("it said:\n%swant:\n%s", text, whole)
	}
}

func TestAnnounceIsSilentForAShortWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := lockdir.InMemory()
		var out bytes.Buffer
		first := hold(t, locks, "k", lockdir.Announce(&out))
		second := queue(t, locks, "k", lockdir.Announce(&out))
		time.Sleep(900 * time.Millisecond)
		must(t, first.Release())
		second.granted()
		queue(t, locks, "k", lockdir.Announce(&out), lockdir.Announce(nil))
		time.Sleep(time.Minute)
		wantLines(t, out.String())
	})
}

// The helper queue depends on OnWait, so this also shows that the two combine.
func TestAnnounceTellsOfEachChangeOnce(t *testing.T) {
	path := lockPath(t)
	old := holdOld(t, path)
	synctest.Test(t, func(t *testing.T) {
		locks := lockdir.InMemory()
		var out bytes.Buffer
		first := hold(t, locks, "k\n", lockdir.Label("first"))
		time.Sleep(time.Millisecond)
		second := queue(t, locks, "k\n", lockdir.Label("second"))
		time.Sleep(time.Millisecond)
		third := queue(t, locks, "k\n", lockdir.Announce(&out), lockdir.AlsoFlock(path))
		time.Sleep(5500 * time.Millisecond)
		must(t, first.Release())
		time.Sleep(5 * time.Second)
		must(t, second.granted().Release())
		time.Sleep(5 * time.Second)
		must(t, old.Unlock())
		third.granted()
		wantLines(t, out.String(),
			`waiting 1s for "k\\n", place 2 in the queue: held by pid \d+ .*"first".*`,
			`waiting 6s for "k\\n", place 1 in the queue: held by pid \d+ .*"second".*`,
			`waiting 11s for "k\\n": the file ".*old.lock" is locked.*`,
			`got "k\\n" after 15s`)
	})
}

func TestRequestsShareAWriterAndAFailureIsNoGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks := lockdir.InMemory()
		var out bytes.Buffer
		announce := lockdir.Announce(&out)
		hold(t, locks, "k")
		var waiters []*waiter
		for range 3 {
			waiters = append(waiters, queue(t, locks, "k", lockdir.Shared(), announce))
		}
		time.Sleep(1500 * time.Millisecond)
		locks.CancelWaiters(nil)
		for _, w := range waiters {
			w.fails(context.Canceled)
		}
		const line = `waiting 1s for "k", place 1 .*`
		wantLines(t, out.String(), line, line, line)
	})
}

func TestABlockedOrFailingWriterDoesNotStopTheRequest(t *testing.T) {
	for _, failing := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			reader, writer := io.Pipe()
			defer func() { must(t, reader.Close()) }()
			if failing {
				must(t, reader.CloseWithError(errMine))
			}
			locks, announce := lockdir.InMemory(), lockdir.Announce(writer)
			first := hold(t, locks, "k")
			second, third := queue(t, locks, "k", announce), queue(t, locks, "k", announce)
			time.Sleep(5 * time.Second)
			must(t, first.Release())
			must(t, second.granted().Release())
			must(t, third.granted().Release())
		})
	}
}

func TestAnnounceNamesAnotherProcessAndTheKeyThatBlocks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	holder := testproc.Start(t, testproc.Config{Dir: dir})
	held := holder.Hold(testproc.Ask{Key: "b", Label: "nightly"})
	lines := make(lineWriter, 2)
	locks := open(t, dir)
	w := begin(t.Context(), t, func(ctx context.Context, onWait lockdir.Option) (*lockdir.Lease, error) {
		return locks.AcquireAll(ctx, []string{"a", "b"}, onWait, lockdir.Announce(lines))
	})
	wantLines(t, receive(t, "a line", lines), `waiting \d+s for "b", place 1 in the queue: held by pid \d+ .*"nightly".*`)
	must(t, held.Release())
	must(t, w.granted().Release())
}

type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	w <- string(line)
	return len(line), nil
}
