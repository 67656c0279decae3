package lockdir_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

func details(t *testing.T, err error) *lockdir.Error {
	t.Helper()
	e, ok := errors.AsType[*lockdir.Error](err)
	if !ok {
		t.Fatalf("%v is no *lockdir.Error", err)
	}
	return e
}

func TestAnErrorAfterAWaitNamesWhoWasInTheWay(t *testing.T) {
	t.Parallel()
	const limit = 20 * time.Millisecond
	onDisk(t, func(t *testing.T, c testproc.Config) {
		rival, locks := testproc.Start(t, c), open(t, c.Dir, c.Options()...)
		rival.Hold(testproc.Ask{Key: "k", Mode: "upgradable", Label: "nightly"})
		hold(t, locks, "k", lockdir.Shared(), lockdir.Label("harmless"))
		cancelled := queue(t, locks, "k", lockdir.Upgradable())
		cancelled.cancel()

		for _, c := range []struct {
			err, is error
			least   time.Duration
		}{
			{refusal(cancelled.result()), context.Canceled, 0},
			{refusal(locks.Acquire(t.Context(), "k", lockdir.Upgradable(), lockdir.SkipIfBusy())), lockdir.ErrBusy, 0},
			{refusal(locks.AcquireAll(t.Context(), []string{"a", "k"}, lockdir.Upgradable(), lockdir.WaitAtMost(limit))), lockdir.ErrBusy, limit},
		} {
			wantError(t, c.err, c.is)
			e := details(t, c.err)
			wantLabels(t, e.InTheWay.Holders, "nightly")
			wantLabels(t, e.InTheWay.Waiters)
			if e.Op != "acquire" || e.Key != "k" || e.Mode != store.Upgradable || e.Waited < c.least || e.InTheWay.Holders[0].PID != rival.PID {
				t.Errorf("got %#v, in the way of which is process %d", e, rival.PID)
			}
		}
	})
}

func TestAnErrorNamesTheWaitersAheadAndNotThoseBehind(t *testing.T) {
	t.Parallel()
	for _, locks := range []*lockdir.Locker{lockdir.InMemory(), open(t, t.TempDir())} {
		hold(t, locks, "k", lockdir.Shared(), lockdir.Label("harmless"))
		queue(t, locks, "k", lockdir.Label("ahead"))
		reader := queue(t, locks, "k", lockdir.Shared())
		queue(t, locks, "k", lockdir.Label("behind"))
		reader.cancel()
		e := details(t, refusal(reader.result()))
		wantLabels(t, e.InTheWay.Holders)
		wantLabels(t, e.InTheWay.Waiters, "ahead")
	}
}

func TestAnErrorNamesItsOperation(t *testing.T) {
	t.Parallel()
	locks := lockdir.InMemory()
	lease := hold(t, locks, "k")
	upgradeErr := refusal(lease.Upgrade(t.Context()))
	breakKey(t, locks, "k")
	must(t, locks.Close())
	_, statusErr := locks.Status(t.Context(), "k")
	for op, err := range map[string]error{"upgrade": upgradeErr, "verify": lease.Verify(), "release": lease.Release(), "status": statusErr} {
		if e := details(t, err); e.Op != op || e.Key != "k" {
			t.Errorf("the error of %s is %#v", op, e)
		}
	}
}

func TestErrorText(t *testing.T) {
	t.Parallel()
	// From the future, so that its age is always zero.
	holder := lockdir.Party{PID: 42, Program: "backup", Label: "nightly", Since: time.Now().Add(time.Hour)}
	for want, e := range map[string]*lockdir.Error{
		`lockdir: prune: locker closed`:                        {Op: "prune", Err: lockdir.ErrClosed},
		`lockdir: acquire "k" (slots-3): busy`:                 {Op: "acquire", Key: "k", Mode: store.Slots(3), Err: lockdir.ErrBusy},
		`lockdir: release "a\nb": lease lost; locker closed`:   {Op: "release", Key: "a\nb", Err: errors.Join(lockdir.ErrLost, lockdir.ErrClosed)},
		`lockdir: status "` + strings.Repeat("鍵", 80) + `"...`: {Op: "status", Key: strings.Repeat("鍵", 81)},
		`lockdir: acquire "k": busy after 1.5s: held by pid 42 (backup, "nightly", exclusive, 0s)`: {
			Op: "acquire", Key: "k", Err: lockdir.ErrBusy, Waited: 1500 * time.Millisecond, InTheWay: lockdir.Status{Holders: []lockdir.Party{holder}},
		},
	} {
		if got := e.Error(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestLabelsComeBackWholeAndPrintSafely(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b[2J\r\nkey \"other\"\x00\xff\u202e"
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		rival := locks
		if locks.Dir() != "" {
			rival = open(t, locks.Dir())
		}
		for _, label := range []string{"", "nightly 鍵", hostile, strings.Repeat("\x00", store.MaxLabel)} {
			lease := hold(t, locks, hostile, lockdir.Label(label))
			e := details(t, refusal(rival.Acquire(t.Context(), hostile, lockdir.SkipIfBusy())))
			wantLabels(t, e.InTheWay.Holders, label)
			if strings.ContainsFunc(e.Error(), func(r rune) bool { return !unicode.IsPrint(r) }) || e.InTheWay.Holders[0].PID != os.Getpid() {
				t.Errorf("got the error %.200q", e)
			}
			must(t, lease.Release())
		}
		wantError(t, refusal(locks.Acquire(t.Context(), "k", lockdir.Label(strings.Repeat("x", store.MaxLabel+1)))), lockdir.ErrInvalid)
	})
}

// ErrNetwork and ErrNoLocks take another kind of file system. The tests of failures and of
// package staleness bring those about.
func TestTheDirectorysErrorsCanBeToldApart(t *testing.T) {
	all := []error{lockdir.ErrReadOnly, lockdir.ErrFormat, lockdir.ErrNetwork, lockdir.ErrNoLinks, lockdir.ErrNoLocks, lockdir.ErrDamaged}
	matchesOnly := func(t *testing.T, want error, locks *lockdir.Locker) {
		t.Helper()
		err := refusal(locks.Acquire(t.Context(), "k"))
		for _, candidate := range all {
			if errors.Is(err, candidate) != errors.Is(want, candidate) {
				t.Errorf("got the error %v, want one that matches %q alone", err, want)
			}
		}
	}
	t.Run("read-only", func(t *testing.T) { matchesOnly(t, lockdir.ErrReadOnly, open(t, t.TempDir(), lockdir.ReadOnly())) })
	for file, want := range map[string]error{"format": lockdir.ErrFormat, "fence": lockdir.ErrDamaged} {
		t.Run(file, func(t *testing.T) {
			locks := open(t, t.TempDir())
			must(t, os.WriteFile(filepath.Join(locks.Dir(), file), []byte("another program's\n"), 0o600))
			matchesOnly(t, want, locks)
		})
	}
	t.Run("a link is a copy", func(t *testing.T) {
		if runtime.GOOS == "windows" {
			t.Skip("Windows does not let go of a file that is open")
		}
		locks := open(t, t.TempDir())
		owners := filepath.Join(locks.Dir(), "owners") + string(filepath.Separator)
		intercept(t, owners, func(op seam.Op, path string) error {
			if op != seam.Open {
				return nil
			}
			text, err := os.ReadFile(path)
			return errors.Join(err, os.Remove(path), os.WriteFile(path, text, 0o600))
		})
		matchesOnly(t, lockdir.ErrNoLinks, locks)
	})
}
