package storetest

import (
	"fmt"
	"slices"
)

// modeScenarios returns a scenario for each pair of modes, and those about queues.
func modeScenarios() []scenario {
	var pairs []scenario
	for _, row := range []struct {
		held     ask
		upgraded bool
		admits   []ask
	}{
		{held: exclusive},
		{held: shared, admits: []ask{shared, upgradable}},
		{held: upgradable, admits: []ask{shared}},
		{held: upgradable, upgraded: true},
		{held: slots(2), admits: []ask{slots(2)}},
	} {
		for _, asked := range []ask{exclusive, shared, upgradable, slots(2)} {
			name, verb := row.held.mode.String(), "keeps out"
			if row.upgraded {
				name = "upgraded"
			}
			admitted := slices.ContainsFunc(row.admits, func(a ask) bool { return a.mode == asked.mode })
			if admitted {
				verb = "admits"
			}
			pairs = append(pairs, scenario{fmt.Sprintf("%s %s %s", name, verb, asked.mode), 0, func(s *scene) {
				held := s.holds(row.held)
				if row.upgraded {
					s.holds(upgradeOf(held))
				}
				if admitted {
					s.admits(asked)
					s.holds(asked)
				} else {
					s.busy(asked)
					s.release(held, s.waits(asked))
				}
			}})
		}
	}
	return slices.Concat(pairs, queueScenarios, slotScenarios)
}

var queueScenarios = []scenario{
	{"keys are independent", 0, func(s *scene) {
		s.holds(exclusive.on("a"))
		s.waits(exclusive.on("a"))
		s.admits(exclusive.on("A"), exclusive.on("a/"), exclusive.on("a\x00"))
	}},
	{"a writer waits for the last reader", 0, func(s *scene) {
		first, second, third := s.holds(shared.by(1)), s.holds(shared.by(1)), s.holds(shared.by(2))
		writer := s.waits(exclusive)
		s.release(first)
		s.release(third)
		s.release(second, writer)
	}},
	{"waiting readers are granted together", 0, func(s *scene) {
		writer := s.holds(exclusive)
		s.release(writer, s.waits(shared), s.waits(upgradable), s.waits(shared), s.waits(shared))
	}},
	{"a queued upgradable never holds back a reader", 0, func(s *scene) {
		first, second := s.holds(upgradable), s.waits(upgradable)
		s.admits(shared)
		s.holds(shared)
		s.release(first, second)
	}},
	{"writers are served in order of arrival", order, func(s *scene) {
		queue := []*request{s.holds(exclusive.by(1))}
		// Goroutines of one Locker must keep their places among the others.
		for _, party := range []int{1, 2, 1, 3, 2, 2, 1} {
			queue = append(queue, s.waits(exclusive.by(party)))
		}
		s.relay(queue...)
	}},
	{"a queued writer holds back later readers", order, func(s *scene) {
		reader, writer := s.holds(shared.by(1)), s.waits(exclusive.by(2))
		s.busy(shared.by(1), shared.by(2), shared.by(3), upgradable)
		late, later := s.waits(shared.by(1)), s.waits(upgradable)
		s.release(reader, writer)
		s.release(writer, late, later)
	}},
	{"only the readers next in line are granted", order, func(s *scene) {
		holder := s.holds(exclusive)
		first, second := s.waits(shared.by(1)), s.waits(shared.by(2))
		writer, late := s.waits(exclusive), s.waits(shared.by(1))
		s.release(holder, first, second)
		s.release(first)
		s.relay(second, writer, late)
	}},
	{"arrival order serves upgradable then writer then reader", order, func(s *scene) {
		s.relay(s.holds(upgradable), s.waits(upgradable), s.waits(exclusive), s.waits(shared))
	}},
	{"WritersFirst serves the writer then the rest together", writersFirst, func(s *scene) {
		holder, second, writer, reader := s.holds(upgradable), s.waits(upgradable), s.waits(exclusive), s.waits(shared)
		s.release(holder, writer)
		s.release(writer, reader, second)
	}},
	{"WritersFirst keeps writers in order of arrival", writersFirst, func(s *scene) {
		holder, reader := s.holds(exclusive), s.waits(shared)
		s.relay(holder, s.waits(exclusive), s.waits(exclusive), s.waits(exclusive), s.waits(exclusive), reader)
	}},
	{"WritersFirst lets an upgrade pass a writer", writersFirst, func(s *scene) {
		base, reader, writer := s.holds(upgradable), s.holds(shared), s.waits(exclusive)
		s.release(reader, s.waits(upgradeOf(base)))
		s.release(base, writer)
	}},
}

var slotScenarios = []scenario{
	{"n slots admit n holders", 0, func(s *scene) {
		first, second, _ := s.holds(slots(3)), s.holds(slots(3)), s.holds(slots(3))
		s.busy(slots(3))
		s.release(second, s.waits(slots(3)))
		s.busy(slots(3))
		s.release(first)
		s.admits(slots(3))
	}},
	{"a writer leaves room for n slots at once", 0, func(s *scene) {
		writer := s.holds(exclusive)
		s.release(writer, s.waits(slots(4)), s.waits(slots(4)), s.waits(slots(4)), s.waits(slots(4)))
		s.busy(slots(4))
	}},
	{"the smallest n counts if it holds", 0, func(s *scene) {
		strict, _ := s.holds(slots(2)), s.holds(slots(5))
		s.busy(slots(5))
		s.release(strict, s.waits(slots(5)), s.waits(slots(5)))
	}},
	{"the smallest n counts if it asks", 0, func(s *scene) {
		first, second := s.holds(slots(5)), s.holds(slots(5))
		s.busy(slots(2))
		s.admits(slots(3))
		strict := s.waits(slots(1))
		s.release(first)
		s.release(second, strict)
	}},
	{"slots are served in order of arrival", order, func(s *scene) {
		s.holds(slots(2))
		s.relay(s.holds(slots(2)), s.waits(slots(2)), s.waits(slots(2)), s.waits(slots(2)), s.waits(slots(2)))
	}},
	{"a queued writer holds back later slots", order, func(s *scene) {
		holder, writer := s.holds(slots(3)), s.waits(exclusive)
		s.busy(slots(3))
		s.relay(holder, writer, s.waits(slots(3)))
	}},
	{"a queued small n holds back later large ones", order, func(s *scene) {
		holder, strict := s.holds(slots(3).by(1)), s.waits(slots(1).by(1))
		s.busy(slots(3).by(1), slots(3).by(2))
		s.relay(holder, strict, s.waits(slots(3).by(2)))
	}},
}
