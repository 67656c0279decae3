//go:build linux && !lockdir_portable

package format

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

// The first process asks again and again, and the second comes now and then.
func aHotKeyIsShared(p pair) {
	p.inBothStores(func(first, second *testproc.Proc) {
		var inside sync.Mutex // It guards last, and is free whenever the key is granted.
		var last lockdir.Token
		turn := func(proc *testproc.Proc, meanwhile func() error) {
			r := proc.Ask(testproc.Ask{Key: key})
			token, err := r.Result()
			alone := inside.TryLock()
			if alone {
				if token <= last {
					p.Errorf("token %d follows %d", token, last)
				}
				last, err = token, errors.Join(err, meanwhile())
				inside.Unlock()
			}
			if err := errors.Join(err, r.Release()); err != nil || !alone {
				p.Errorf("process %d failed, or holds beside another: %v", proc.PID, err)
			}
		}

		var turns atomic.Int64
		var over atomic.Bool
		var busy sync.WaitGroup
		defer busy.Wait()
		defer over.Store(true)
		busy.Go(func() {
			for !over.Load() && !p.Failed() {
				turn(first, func() error { return nil })
				turns.Add(1)
			}
		})
		for range 5 {
			first.SetTrap(testproc.Trap{})
			from := turns.Load()
			testproc.Eventually(p, "the key grows hot", func() bool {
				steps, _ := first.Steps()
				marked := slices.ContainsFunc(steps, func(s testproc.Step) bool { return s.Op == seam.Mark })
				return p.Failed() || turns.Load() > from+5 && (marked || p.programs[0] != current)
			})
			turn(second, second.Prune) // That keeps it inside for long enough to be run into.
		}
	})
}

func theReleasedVersionTakesAnIdleFileForAHolder(p pair) {
	p.inBothStores(func(first, second *testproc.Proc) {
		ask := testproc.Ask{Key: key}
		first.LeaveIdle(ask)
		p.try(second, "exclusive", "an idle lock file", false)
		waiting := second.Ask(ask)
		must(p.T, first.Expire())
		waiting.Granted()
		p.try(first, "exclusive", "a holder of the released version", false)
	})
}
