package storetest

import "github.com/lockdir/lockdir"

var upgradeScenarios = []scenario{
	{"an upgrade waits for the readers and holds back new ones", 0, func(s *scene) {
		base, first, second := s.holds(upgradable), s.holds(shared.by(1)), s.holds(shared.by(2))
		upgrade := s.waits(upgradeOf(base))
		s.busy(shared.by(1), shared.by(2), shared.by(3))
		late := s.waits(shared.by(2))
		s.release(first)
		s.relay(second, upgrade, late)
	}},
	{"an upgrade goes before every waiter", 0, func(s *scene) {
		base, reader := s.holds(upgradable), s.holds(shared)
		s.waits(exclusive)
		s.waits(upgradable)
		upgrade := s.waits(upgradeOf(base))
		s.release(reader, upgrade)
		s.release(upgrade)
		s.holds(upgradeOf(base))
	}},
	{"a try to upgrade goes before every waiter", order, func(s *scene) {
		base, _, _ := s.holds(upgradable), s.waits(exclusive), s.waits(shared)
		s.admits(upgradeOf(base))
	}},
	{"a cancelled upgrade keeps the lease and lets readers in", 0, func(s *scene) {
		base, _ := s.holds(upgradable), s.holds(shared)
		s.cancel(s.waits(upgradeOf(base)), s.waits(shared))
		s.busy(upgradable)
	}},
	{"a skipped upgrade keeps the lease and lets readers in", 0, func(s *scene) {
		base, reader := s.holds(upgradable), s.holds(shared)
		s.busy(upgradeOf(base))
		s.fails(upgradeOf(base).atMost(shortly), lockdir.ErrBusy)
		s.admits(shared)
		s.busy(upgradable)
		s.release(reader)
		s.admits(upgradeOf(base))
	}},
	{"a downgrade keeps the lease", 0, func(s *scene) {
		base := s.holds(upgradable)
		s.release(s.holds(upgradeOf(base)))
		s.busy(exclusive, upgradable)
		s.admits(shared)
	}},
	{"the first upgrade cannot undo the second", 0, func(s *scene) {
		base := s.holds(upgradable)
		first := s.holds(upgradeOf(base))
		s.release(first)
		second, reader := s.holds(upgradeOf(base)), s.waits(shared)
		s.release(first)
		s.busy(shared)
		s.fails(upgradeOf(base), lockdir.ErrUpgrade)
		s.release(second, reader)
	}},
	{"only a held upgradable lease upgrades", 0, func(s *scene) {
		for _, a := range []ask{exclusive, shared, slots(2), upgradable.on("a", "b")} {
			other := s.holds(a)
			s.fails(upgradeOf(other), lockdir.ErrUpgrade)
			s.release(other)
		}
		base := s.holds(upgradable)
		s.release(base)
		s.fails(upgradeOf(base), lockdir.ErrUpgrade)
	}},
	{"a lease has one upgrade at a time", 0, func(s *scene) {
		base, reader := s.holds(upgradable), s.holds(shared)
		upgrade := s.waits(upgradeOf(base))
		s.fails(upgradeOf(base), lockdir.ErrUpgrade)
		s.release(reader, upgrade)
		s.fails(upgradeOf(base), lockdir.ErrUpgrade)
		s.fails(upgradeOf(upgrade), lockdir.ErrUpgrade)
		s.busy(shared)
	}},
	{"a release fails the pending upgrade", 0, func(s *scene) {
		base, _ := s.holds(upgradable), s.holds(shared)
		upgrade, late := s.waits(upgradeOf(base)), s.waits(shared)
		s.must(base.handle.Release())
		s.ends(upgrade, lockdir.ErrUpgrade, late)
		s.admits(upgradable)
	}},
	{"a release while upgraded releases both", 0, func(s *scene) {
		base := s.holds(upgradable)
		upgrade := s.holds(upgradeOf(base))
		s.release(base, s.waits(exclusive))
		s.is(upgrade.handle.Ended(), lockdir.ErrReleased)
		s.release(upgrade)
		s.busy(shared)
	}},
}
