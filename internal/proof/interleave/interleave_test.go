//go:build unix

package interleave

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/marks"
)

var (
	onlySeed = flag.Uint64("interleave.seed", 0, "run this seed alone, and print its whole trace")
	longFor  = flag.Duration("interleave.for", 0, "run random seeds for this long")
)

const quickSeeds = 300

func TestMain(m *testing.M) { leak.Main(m) }

// play makes the run that seed stands for.
func play(t *testing.T, seed uint64) (w *world) {
	t.Helper()
	passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed) // owner names, and through them the library's pauses
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			w = newWorld(t, dir, seed)
			defer func() {
				switch {
				case *onlySeed != 0:
					t.Logf("%+v\n%s", w.plan, strings.Join(w.trace, "\n"))
				case t.Failed():
					const shown = 60
					t.Logf("%+v\n%s\nreplay with -interleave.seed %d", w.plan, strings.Join(w.trace[max(len(w.trace)-shown, 0):], "\n"), seed)
				}
			}()
			w.run()
		})
	})
	if !passed {
		t.FailNow()
	}
	return w
}

func TestPromisesHoldInEveryInterleaving(t *testing.T) {
	if *onlySeed != 0 {
		play(t, *onlySeed)
		return
	}
	seed, runs, total := uint64(1), 0, map[string]int{}
	if *longFor > 0 {
		seed = uint64(rand.Uint32())
	}
	for end := time.Now().Add(*longFor); runs < quickSeeds || time.Now().Before(end); runs++ {
		if w := play(t, seed+uint64(runs)); w != nil { // nil if -run leaves it out
			for what, n := range w.counts {
				total[what] += n
			}
		}
	}
	t.Logf("%d runs from seed %d: %v", runs, seed, total)
	events := []string{
		"grant", "upgrade", "busy", "cancelled", "kill", "freeze", "takeover", "break", "dropped event", "torn listing",
		"timer", "reused lock file", "reused listing", "fault", "copied marks file", "deletion",
	}
	if marks.CanSleep {
		events = append(events, "prepared claim", "direct wake-up")
	}
	for _, what := range events {
		if total[what] == 0 {
			t.Errorf("no run had a %s, so they prove less than they should", what)
		}
	}
}

func TestASeedReplaysItsRun(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		first, second := play(t, seed).trace, play(t, seed).trace
		if slices.Equal(first, second) {
			continue
		}
		i := 0
		for i < min(len(first), len(second))-1 && first[i] == second[i] {
			i++
		}
		t.Errorf("seed %d: the runs part at line %d:\n%s\n%s", seed, i, first[i], second[i])
	}
}
