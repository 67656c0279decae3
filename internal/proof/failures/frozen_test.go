//go:build unix

package failures

import (
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestFrozenHolderKeepsItsKey(t *testing.T) {
	inBothStores(t, func(s scene) {
		holder, rival := s.start(), s.start()
		held := holder.Hold(exclusive)
		holder.Freeze()
		// Longer than it takes to pass a frozen waiter.
		_, err := rival.Ask(testproc.Ask{Key: key, AtMost: 1600 * time.Millisecond}).Result()
		s.is(err, lockdir.ErrBusy)
		s.must(rival.Prune())
		waiting := s.queue(rival, exclusive)
		holder.Thaw()
		s.must(held.Release())
		s.follows(waiting, held.Granted())
	})
}

var passers = map[string]testproc.Ask{"by a waiter": exclusive, "by a try": try}

func TestFrozenWaiterIsPassed(t *testing.T) {
	t.Parallel()
	for name, ask := range passers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.passFrozen(s.start(), s.start(), ask)
		})
	}
}

// passFrozen freezes sleeper at the head of the queue for a free key. It checks that
// rival gets the key, and that sleeper is served after its thaw.
func (s scene) passFrozen(sleeper, rival *testproc.Proc, ask testproc.Ask) {
	s.Helper()
	held := rival.Hold(exclusive)
	stalled := s.queue(sleeper, exclusive)
	sleeper.Freeze()
	s.must(held.Release())
	passed := rival.Ask(ask)
	token := s.follows(passed, held.Granted())
	sleeper.Thaw()
	s.awaitTicket(sleeper, stalled)
	s.must(passed.Release())
	s.follows(stalled, token)
}
