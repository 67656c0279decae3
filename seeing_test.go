package lockdir_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

func TestWatchersSeeANewLabel(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		watcher := locks
		if locks.Dir() != "" {
			watcher = open(t, locks.Dir(), lockdir.ReadOnly())
		}
		until := follow(bounded(t), t, watcher)
		lease := hold(t, locks, "k")
		must(t, until(""))
		for _, label := range []string{"port 80", "\xff\nlabel \"forged\"", ""} {
			must(t, lease.SetLabel(label))
			must(t, until(label))
		}
		must(t, lease.SetLabel("mine alone"))
		wantError(t, lease.SetLabel(strings.Repeat("x", store.MaxLabel+1)), lockdir.ErrInvalid)

		// The next goroutine has the label that the lease began with, and must not get the new one.
		next := queue(t, locks, "k")
		must(t, lease.Release())
		wantError(t, lease.SetLabel("late"), lockdir.ErrReleased)
		next.granted()
		must(t, until(""))

		breakKey(t, locks, "k")
		wantError(t, next.granted().SetLabel("lost"), lockdir.ErrLost)
	})
}

// The clock is the bubble's, and no events arrive.
func TestAStatusTellsTheWaitFromTheHold(t *testing.T) {
	defer seam.Install(seam.Hooks{Watch: func(string, chan<- struct{}) func() { return func() {} }})()
	for _, reach := range []string{"memory", "one Locker", "two Lockers"} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(store.Arrive().Time())) // Arrivals only rise, so the bubble has to catch up.
			memory := &store.Memory{}
			first, second, observer := lockdir.New(memory), lockdir.New(memory), lockdir.New(memory)
			if reach != "memory" {
				first, second, observer = open(t, dir), open(t, dir), open(t, dir)
			}
			if reach == "one Locker" {
				second = first
			}
			holder, next := hold(t, first, "k"), queue(t, second, "k")
			if st := status(t, second, "k"); holder.Waited() != 0 || !st.Waiters[0].Granted.IsZero() || !st.Holders[0].Granted.Equal(st.Holders[0].Since) {
				t.Errorf("%s: before any wait has ended: %#v", reach, st)
			}
			time.Sleep(30 * time.Second)
			must(t, holder.Release())
			lease, granted := next.granted(), time.Now()
			if waited := lease.Waited(); waited < 30*time.Second || waited > 31*time.Second {
				t.Errorf("%s: it waited for %v", reach, waited)
			}
			check := func(when string) {
				for _, locks := range []*lockdir.Locker{second, observer} {
					if got := status(t, locks, "k").Holders[0].Granted; !got.Equal(granted) {
						t.Errorf("%s, %s: granted at %v, want %v", reach, when, got, granted)
					}
				}
			}
			check("at once")
			time.Sleep(time.Second)
			synctest.Wait()
			_ = os.Remove(filepath.Join(dir, "marks")) // In memory there is none, and Windows keeps it.
			check("from the note")
			must(t, lease.Release())
		})
	}
}

func TestStatusHasOneJSONFormThatReadsBack(t *testing.T) {
	t.Parallel()
	since := time.Unix(1798875000, 5)
	st := lockdir.Status{Holders: []lockdir.Party{
		{PID: 7, Program: "backup", Label: "\xff", Mode: lockdir.ModeSlots(2), Since: since, Granted: since.Add(time.Second)},
	}}
	text, err := json.Marshal(st)
	must(t, err)
	const want = `{"holders":[{"pid":7,"program":"backup","label":"\ufffd","label_base64":"/w==","mode":"slots-2",` +
		`"since":"2027-01-02T07:30:00.000000005Z","granted":"2027-01-02T07:30:01.000000005Z","orphaned":false,"foreign":false}],"waiters":[]}`
	var back lockdir.Status
	must(t, json.Unmarshal(text, &back))
	if string(text) != want || !back.Equal(st) {
		t.Errorf("got %s, which reads back as %#v", text, back)
	}
}

func TestLeasesAndErrorsLogAsFields(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	locks := lockdir.InMemory()
	lease := hold(t, locks, "k", lockdir.Label("nightly\n"))
	busy := refusal(locks.Acquire(t.Context(), "k", lockdir.SkipIfBusy()))
	slog.New(slog.NewTextHandler(&out, nil)).Info("seen", "lease", lease, "err", busy)
	want := `lease.key=k lease.mode=exclusive lease.token=\d+ lease.label="nightly\\n" lease.waited=0s ` +
		`err.op=acquire err.key=k err.mode=exclusive err.cause=busy err.in_the_way.holders=1 err.in_the_way.waiters=0 ` +
		`err.in_the_way.holder.pid=\d+ .*holder.granted=`
	if !regexp.MustCompile(want).Match(out.Bytes()) {
		t.Errorf("got %s", &out)
	}
}
