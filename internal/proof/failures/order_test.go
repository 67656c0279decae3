package failures

import (
	"errors"
	"strconv"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestProcessesAreServedInArrivalOrder(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	procs := []*testproc.Proc{s.start(), s.start(), s.start(), s.start(), s.start()}
	line := []*testproc.Request{procs[2].Hold(exclusive)}
	// Not the order of their PIDs, and the holder asks again.
	for _, i := range []int{4, 0, 3, 1} {
		line = append(line, s.queue(procs[i], exclusive))
	}
	line = append(line, procs[2].Ask(exclusive))
	var last lockdir.Token
	for _, r := range line {
		last = s.follows(r, last)
		s.must(r.Release())
	}
}

func TestExactlyOneOfSimultaneousTriesWins(t *testing.T) {
	inBothStores(t, func(s scene) {
		procs := []*testproc.Proc{s.start(), s.start(), s.start(), s.start()}
		// Each round holds all of them back just before one step, so that they
		// collide there. The first also races to set up the directory.
		steps := []testproc.Trap{
			{At: 1},
			{Op: seam.Link, Suffix: ".lock", At: 1},
			{Op: seam.List, Suffix: key, At: 1},
		}
		for round := range 4 * len(steps) {
			var tries []*testproc.Request
			for _, p := range procs {
				p.SetTrap(steps[round%len(steps)])
				// A new label keeps the key from growing hot, when a try would skip those steps.
				tries = append(tries, p.Ask(testproc.Ask{Key: key, Try: true, Label: strconv.Itoa(round)}))
				p.AwaitTrap()
			}
			if round%len(steps) == 1 {
				// All have seen a free key. Now let all make their lock files.
				for _, p := range procs {
					p.SetTrap(testproc.Trap{Op: seam.List, Suffix: key, At: 1})
					p.AwaitTrap()
				}
			}
			for _, p := range procs {
				p.SetTrap(testproc.Trap{})
			}
			var winners []*testproc.Request
			for _, r := range tries {
				if _, err := r.Result(); !errors.Is(err, lockdir.ErrBusy) {
					s.must(err)
					winners = append(winners, r)
				}
			}
			if len(winners) != 1 {
				s.Fatalf("round %d had %d winners", round, len(winners))
			}
			s.must(winners[0].Release())
		}
	})
}
