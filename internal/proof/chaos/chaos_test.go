//go:build unix

package chaos

import (
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/internal/testproc"
)

var (
	grants = flag.Int("grants", 2000, "how many grants TestChaos waits for in its mixed part; the others are in proportion")
	kills  = flag.Int("kills", 24, "how many processes each part of TestChaos kills, and how many it stops")
	seed   = flag.Uint64("seed", 0, "the seed of TestChaos; 0 for a new one")
)

func TestMain(m *testing.M) {
	testproc.Role("worker", func(args []string) error {
		var o orders
		check(json.Unmarshal([]byte(args[0]), &o))
		work(o)
		return nil
	})
	leak.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDriver(t *testing.T, seed uint64) *driver {
	arena := t.TempDir()
	b, unmap, err := openBoard(arena)
	must(t, err)
	t.Cleanup(func() { must(t, unmap()) })
	return &driver{
		t: t, board: b, arena: arena, workload: mixed, random: rand.New(rand.NewPCG(seed, 0)),
		dirOf: func(int) string { return filepath.Join(arena, "locks") },
	}
}

func TestChaos(t *testing.T) {
	chosen := *seed
	if chosen == 0 {
		chosen = rand.Uint64()
	}
	t.Logf("-seed %d", chosen)
	t.Run(string(mixed), func(t *testing.T) {
		d := play(t, chosen, mixed, *grants)
		for k := range kinds {
			wantSome(t, "grants as "+k.String(), d.byKind[k].Load())
		}
		wantSome(t, "calls of Abandon", d.abandons.Load())
		wantSome(t, "leases told of unfinished work", d.toldOfWork.Load())
		wantSome(t, "leases told of none", d.toldOfNone.Load())
	})
	t.Run(string(bursts), func(t *testing.T) {
		d := play(t, chosen, bursts, 2*(*grants))
		wantSome(t, "claims with an idle file", d.resumed.Load())
		wantSome(t, "grants on an earlier listing", d.unlisted.Load())
		if marks.CanSleep {
			wantSome(t, "claims after standing by", d.stoodBy.Load())
		}
		wantSome(t, "refusals of the marks file", d.turnedAway.Load())
		wantSome(t, "grants to the worker without marks", d.byWorker[deafWorker].Load())
	})
	t.Run(string(pooled), func(t *testing.T) {
		d := play(t, chosen, pooled, *grants/4)
		wantSome(t, "grants of the last slot", d.poolFull.Load())
	})
}

func play(t *testing.T, seed uint64, w workload, grants int) *driver {
	d, begun := newDriver(t, seed), time.Now()
	d.workload = w
	d.mayAbandon.Store(true)
	err := d.run(grants, *kills)
	t.Logf("%d grants, %d busy and %d cancelled in %v; %d kills (%d inside a lease) and %d stops",
		d.grants.Load(), d.busy.Load(), d.cancelled.Load(), time.Since(begun).Round(time.Millisecond), d.kills, d.killsInside, d.stops)
	t.Logf("at the pauses: at most %d entries in the directory, and %v for all requests to end", d.largest, d.longestPause.Round(time.Millisecond))
	must(t, err)
	return d
}

func wantSome(t *testing.T, what string, n int64) {
	t.Helper()
	t.Logf("%d %s", n, what)
	if n == 0 {
		t.Errorf("there were no %s", what)
	}
}

func TestJudgeCatchesProcessesThatDoNotShareTheirLocks(t *testing.T) {
	d := newDriver(t, 1)
	d.dirOf = func(worker int) string { return filepath.Join(d.arena, strconv.Itoa(worker%2)) }
	err := d.run(100_000, 0)
	if err == nil || !strings.Contains(err.Error(), errOverlap.Error()) && !strings.Contains(err.Error(), errOrder.Error()) {
		t.Fatalf("got %v, want the judge's objection", err)
	}
}

// judges returns n judges of one key.
func judges(t *testing.T, n int) (all []*judge) {
	d := newDriver(t, 1)
	for worker := range n {
		j, err := newJudge(d.arena, d.board, worker, 0)
		must(t, err)
		t.Cleanup(func() {
			for _, f := range append([]*os.File{j.upgrader, j.door}, j.seats...) {
				must(t, f.Close())
			}
		})
		all = append(all, j)
	}
	return all
}

func TestJudgeObjectsToExactlyTheConflicts(t *testing.T) {
	// A row is the first lease, and a column the second, in the order of the kinds.
	for first, row := range []string{
		exclusive:  "xxxxx",
		shared:     "x..xx",
		upgradable: "x.xxx",
		slotted:    "xxx.x",
		upgraded:   "xxxxx",
	} {
		for second := range kinds {
			first, conflict := kind(first), row[second] == 'x'
			j := judges(t, 2)
			must(t, j[0].enter(first, 1))
			if err := j[1].enter(second, 2); errors.Is(err, errOverlap) != conflict {
				t.Errorf("%s beside %s: %v", second, first, err)
			}
			j = judges(t, 1)
			must(t, errors.Join(j[0].enter(first, 1), j[0].leave(exclusive)))
			if err := j[0].enter(second, 1); errors.Is(err, errOrder) != conflict {
				t.Errorf("%s with the token of an earlier %s: %v", second, first, err)
			}
		}
	}
	for i, j := range judges(t, slots+1) {
		if err := j.enter(slotted, 1); errors.Is(err, errOverlap) != (i == slots) {
			t.Errorf("holder %d of %d slots: %v", i+1, slots, err)
		}
	}
}
