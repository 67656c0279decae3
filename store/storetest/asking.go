package storetest

import (
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

var askingScenarios = []scenario{
	{"a cancel after the grant leaves the lease held", 0, func(s *scene) {
		first, second := s.holds(exclusive), s.waits(exclusive)
		first.handle.Cancel()
		s.busy(shared)
		s.release(first, second)
		second.handle.Cancel()
		s.busy(shared)
	}},
	{"a request that gives up leaves nothing", 0, func(s *scene) {
		holder := s.holds(exclusive)
		for _, a := range []ask{exclusive, shared, upgradable, slots(2)} {
			s.busy(a)
			s.fails(a.atMost(shortly), lockdir.ErrBusy)
			s.cancel(s.waits(a))
		}
		s.release(holder)
		s.inUse()
		s.admits(exclusive)
	}},
	{"those behind a request that gives up move up", order, func(s *scene) {
		s.holds(shared)
		writer := s.waits(exclusive)
		s.cancel(writer, s.waits(shared), s.waits(upgradable))
	}},
	{"a request that gives up is no grant to the next", order, func(s *scene) {
		holder := s.holds(exclusive.by(1))
		first, second, third, last := s.waits(exclusive.by(2)), s.waits(exclusive.by(2)), s.waits(exclusive.by(3)), s.waits(exclusive.by(2))
		s.cancel(first)
		s.cancel(third)
		s.relay(holder, second, last)
	}},
	{"WaitAtMost is busy at its limit", 0, func(s *scene) {
		s.holds(exclusive)
		began := time.Now()
		s.fails(exclusive.atMost(3*shortly), lockdir.ErrBusy)
		if waited := time.Since(began); waited < 3*shortly {
			s.Fatalf("gave up after %s, before the limit of %s", waited, 3*shortly)
		}
	}},
	{"WaitAtMost is granted or cancelled before its limit", 0, func(s *scene) {
		holder := s.holds(exclusive.atMost(time.Nanosecond))
		s.cancel(s.waits(exclusive.atMost(time.Hour)))
		s.release(holder, s.waits(exclusive.atMost(time.Hour)))
	}},
	{"a Locker is not re-entrant", 0, func(s *scene) {
		holder := s.holds(exclusive.by(1))
		s.busy(exclusive.by(1), shared.by(1))
		s.release(holder, s.waits(exclusive.by(1)))
	}},
	{"a second release frees nobody else", 0, func(s *scene) {
		first := s.holds(exclusive.by(1))
		s.release(first, s.waits(exclusive.by(1)))
		s.release(first)
		s.busy(shared)

		reader, _ := s.holds(shared.on("r").by(1)), s.holds(shared.on("r").by(1))
		s.release(reader)
		s.release(reader)
		s.busy(exclusive.on("r"))
	}},
	{"tokens rise across modes and keys", 0, func(s *scene) {
		for _, key := range []string{"a", "b", "a"} {
			s.admits(exclusive.on(key), shared.on(key), upgradable.on(key), slots(2).on(key))
		}
	}},
	{"AcquireAll holds every key once", 0, func(s *scene) {
		all := s.holds(exclusive.on("c", "a", "b", "a"))
		s.busy(shared.on("a"), shared.on("b"), shared.on("c"))
		s.release(all, s.waits(shared.on("a")), s.waits(exclusive.on("c", "b")))
	}},
	{"AcquireAll that gives up holds no key", 0, func(s *scene) {
		s.holds(exclusive.on("b"))
		all := exclusive.on("a", "b", "c")
		s.busy(all)
		s.fails(all.atMost(shortly), lockdir.ErrBusy)
		s.cancel(s.waits(all))
		s.inUse("b")
	}},
	{"AcquireAll has a token above every earlier holder", 0, func(s *scene) {
		first, second := s.holds(shared.on("a")), s.holds(exclusive.on("b"))
		all := s.waits(exclusive.on("b", "a"))
		s.release(second)
		s.admits(exclusive.on("b"))
		s.release(first, all)
	}},
	{"Break evicts every holder and tells them", breaking, func(s *scene) {
		evicted := []*request{s.holds(upgradable.by(1)), s.holds(shared.by(2)), s.holds(shared.by(2))}
		next := s.waits(exclusive.by(3))
		parties, err := s.local.Break(s.ctx, s.key(mainKey))
		s.must(err)
		if len(parties) < 2 {
			s.Fatalf("Break returned %v, want the upgradable holder and the readers", parties)
		}
		s.granted(next)
		for _, r := range evicted {
			s.is(r.handle.Ended(), lockdir.ErrLost)
			s.lost(r)
		}
		s.busy(shared)
	}},
	{"a broken lease frees nobody else", breaking, func(s *scene) {
		broken := s.holds(exclusive)
		s.must(s.party(len(s.parties)).Break(s.key(mainKey)))
		s.holds(exclusive.by(2).try())
		s.lost(broken)
		s.lost(broken)
		s.busy(shared)
	}},
	{"a broken lease cannot upgrade", breaking, func(s *scene) {
		base, reader := s.holds(upgradable), s.holds(shared)
		upgrade := s.waits(upgradeOf(base))
		s.must(s.party(base.party).Break(s.key(mainKey)))
		s.ends(upgrade, lockdir.ErrLost)
		s.fails(upgradeOf(base), lockdir.ErrLost)
		s.lost(base)
		s.lost(reader)
	}},
	{"AcquireAll takes a broken key again", breaking, func(s *scene) {
		holder, all := s.holds(exclusive.on("b")), s.waits(exclusive.on("a", "b"))
		testproc.Eventually(s, "Break finds a holder of the first key", func() bool {
			evicted, err := s.local.Break(s.ctx, s.key("a"))
			s.must(err)
			return len(evicted) > 0
		})
		s.release(holder, all)
		s.busy(shared.on("a"), shared.on("b"))
	}},
	{"Break of a free key does nothing", breaking, func(s *scene) {
		if evicted, err := s.local.Break(s.ctx, s.key(mainKey)); err != nil || len(evicted) > 0 {
			s.Fatalf("Break returned %v and %v, want nothing", evicted, err)
		}
		s.admits(exclusive)
	}},
}
