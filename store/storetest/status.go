package storetest

import (
	"fmt"
	"slices"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// lists fails unless parties describes exactly want, in order.
func (s *scene) lists(what string, parties []lockdir.Party, want ...*request) {
	s.Helper()
	if !slices.EqualFunc(parties, want, func(p lockdir.Party, r *request) bool {
		return p.PID == s.party(r.party).PID && p.Label == label(r.party) && p.Mode == r.mode
	}) {
		s.Fatalf("the %s are %v, want %v", what, parties, want)
	}
}

// status looks from the first party, which the fourth request also comes from: a
// Locker shows all of its own goroutines, and only some of another's.
func (s *scene) status() lockdir.Status {
	s.Helper()
	st, err := s.party(1).Status(s.key(mainKey))
	s.must(err)
	return st
}

func (s *scene) isHeld() bool {
	s.Helper()
	held, err := s.local.IsHeld(s.ctx, s.key(mainKey))
	s.must(err)
	return held
}

var statusScenarios = []scenario{
	{"Status names the holders in order of arrival", 0, func(s *scene) {
		first, second := s.holds(upgradable), s.holds(shared)
		s.lists("holders", s.status().Holders, first, second)
		s.release(first)
		s.lists("holders", s.status().Holders, second)
	}},
	{"Status names the waiters in order", order, func(s *scene) {
		holder, first, second, third := s.holds(exclusive), s.waits(shared), s.waits(exclusive), s.waits(slots(2))
		s.lists("waiters", s.status().Waiters, first, second, third)
		s.cancel(second)
		s.release(holder, first)
		s.lists("holders", s.status().Holders, first)
		s.lists("waiters", s.status().Waiters, third)
	}},
	{"Status names the waiters by rank", writersFirst, func(s *scene) {
		s.holds(exclusive)
		third, second, first := s.waits(upgradable), s.waits(shared), s.waits(exclusive)
		s.lists("waiters", s.status().Waiters, first, second, third)
	}},
	{"Status shows an upgrade as waiter and then as holder", 0, func(s *scene) {
		base, reader := s.holds(upgradable), s.holds(shared)
		upgrade := s.waits(upgradeOf(base))
		s.lists("holders", s.status().Holders, base, reader)
		s.lists("waiters", s.status().Waiters, upgrade)
		s.release(reader, upgrade)
		s.lists("holders", s.status().Holders, upgrade)
		s.lists("waiters", s.status().Waiters)
	}},
	{"IsHeld is true in every mode and false after it", 0, func(s *scene) {
		for _, a := range []ask{exclusive, shared, upgradable, slots(2)} {
			holder := s.holds(a)
			during := s.isHeld()
			s.release(holder)
			if after := s.isHeld(); !during || after || !s.status().Idle() {
				s.Fatalf("IsHeld is %t during %v and %t after it, and the key is %v", during, holder, after, s.status())
			}
		}
	}},
	{"Keys lists the keys in use in byte order", 0, func(s *scene) {
		long := fmt.Sprintf("%01000d", 7)
		s.holds(exclusive.on("b", "\xff", long))
		s.holds(shared.on("B"))
		s.admits(exclusive.on("a"))
		s.inUse(long, "B", "b", "\xff")
	}},
	{"a refusal names who is in the way", 0, func(s *scene) {
		holder, _ := s.holds(upgradable), s.holds(shared)
		for _, a := range []ask{upgradable.try(), upgradable.atMost(shortly)} {
			err := s.fails(a, lockdir.ErrBusy).err.(*testproc.Failure) //nolint:errorlint // as it crossed the pipe
			s.lists("holders in the way", err.InTheWay.Holders, holder)
		}
	}},
	{"the dead are neither counted nor waited for", children, func(s *scene) {
		doomed := testproc.Start(s, s.child)
		s.newest = doomed.Hold(testproc.Ask{Key: s.key(mainKey)}).Granted()
		doomed.Hold(testproc.Ask{Key: s.key("other")})
		next := s.waits(exclusive.on("other"))
		doomed.Kill()
		s.granted(next)
		testproc.Eventually(s, "the key of a dead holder shows as free", func() bool { return !s.isHeld() && s.status().Idle() })
		s.inUse("other")
		s.admits(exclusive)
	}},
}
