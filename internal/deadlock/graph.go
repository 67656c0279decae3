// Package deadlock finds requests that wait for each other for ever.
//
// A request is under a lease if that cannot end before the request does. A request that
// is under something, and waits without a limit, is a [Wait]. [Watch] publishes it, and
// fails it if it is the victim of a [Cycle]. [Find] is all the reasoning, and is pure.
//
// Whatever has not been published is taken to end by itself. So a missing fact can hide a
// deadlock, and never makes one up.
package deadlock

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lockdir/lockdir/store"
)

// Hold is a lease on one key.
type Hold struct {
	Key string
	store.Party
}

// Wait is a request that waits without a limit, and what it is under.
type Wait struct {
	Key string
	store.Party
	// Queued says that it lets earlier waiters go first, even if the status does not show it.
	Queued bool
	Under  []Hold
	Runs   Runs // It is under whatever these hold, too.
}

// ID names a request. Arrivals differ within a process.
type ID struct {
	Arrival int64
	PID     int
}

func idOf(p store.Party) ID { return ID{p.Since.UnixNano(), p.PID} }

func byAge(a, b store.Party) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.PID, b.PID)) }

// Find returns cycles that have no wait in common: at least one, if any of waits can never
// be granted. It takes the store's status of the keys that they wait for. Its result does
// not depend on the order of waits, so all who see the same choose the same victims.
func Find(waits []Wait, status map[string]store.Status) (cycles []Cycle) {
	nodes := connect(waits, status)
	for {
		nodes = stuck(nodes)
		if len(nodes) == 0 {
			return cycles
		}
		members := smallest(nodes)
		cycles = append(cycles, describe(members))
		nodes = without(nodes, members...)
	}
}

// node is a wait, with what the status says about it. Slices of nodes are oldest first.
type node struct {
	*Wait
	holds []Hold  // those that it is under, and that the status confirms
	ahead []*node // the waits for its key that are served before it
}

func connect(waits []Wait, status map[string]store.Status) []*node {
	var nodes []*node
	byID := map[ID]*node{}
	for i := range waits {
		n := &node{Wait: &waits[i], holds: confirmedHolds(&waits[i], status)}
		nodes, byID[idOf(n.Party)] = append(nodes, n), n
	}
	slices.SortFunc(nodes, func(a, b *node) int { return byAge(a.Party, b.Party) })
	for _, n := range nodes {
		for _, p := range waitersAhead(n.Wait, status[n.Key].Waiters) {
			if other := byID[idOf(p)]; other != nil {
				n.ahead = append(n.ahead, other)
			}
		}
	}
	return nodes
}

// confirmedHolds leaves out a lease that was broken, whose holder may not know yet. The
// status cannot name the very request, since several can rest on one entry of the store.
func confirmedHolds(w *Wait, status map[string]store.Status) (holds []Hold) {
	for _, h := range w.Under {
		shows := func(p store.Party) bool {
			return p.PID == h.PID && (p.Mode == h.Mode || p.Mode == store.Upgrade && h.Mode == store.Upgradable)
		}
		if slices.ContainsFunc(status[h.Key].Holders, shows) {
			holds = append(holds, h)
		}
	}
	if len(w.Runs) > 0 {
		for _, key := range slices.Sorted(maps.Keys(status)) {
			holds = append(holds, w.Runs.Holds(key, status[key])...)
		}
	}
	return holds
}

// waitersAhead returns those of a key's waiters that are surely served before w.
func waitersAhead(w *Wait, waiters []store.Party) []store.Party {
	if i := slices.IndexFunc(waiters, func(p store.Party) bool { return idOf(p) == idOf(w.Party) }); i >= 0 {
		return waiters[:i]
	}
	// Either its Locker keeps it in memory, or its store has no queue.
	for i, p := range waiters {
		earlier := cmp.Or(cmp.Compare(p.Rank, w.Rank), p.Since.Compare(w.Since)) < 0
		if p.Mode != store.Upgrade && (!w.Queued || !earlier) {
			return waiters[:i]
		}
	}
	return waiters
}

// obstacle is something that stays for as long as one wait does: a hold that it is under,
// or its own place in the queue.
type obstacle struct {
	mode store.Mode
	of   *node
	hold *Hold // nil for the place
}

// group is some waits, supposing that none of them ever ends.
type group struct {
	has  map[*node]bool
	held map[string][]obstacle // by key, with each hold once
}

func groupOf(nodes []*node) group {
	g := group{has: map[*node]bool{}, held: map[string][]obstacle{}}
	counted := map[ID]bool{}
	for _, n := range nodes {
		g.has[n] = true
		for i, h := range n.holds {
			if !counted[idOf(h.Party)] {
				counted[idOf(h.Party)] = true
				g.held[h.Key] = append(g.held[h.Key], obstacle{h.Mode, n, &n.holds[i]})
			}
		}
	}
	return g
}

// blockers returns enough of the group's obstacles to keep n out when all else has left, or nil.
func (g group) blockers(n *node) []obstacle {
	modeOf := func(o obstacle) store.Mode { return o.mode }
	obstacles := slices.Clip(g.held[n.Key])
	if found := store.Blockers(n.Mode, obstacles, modeOf); found != nil || n.Mode == store.Upgrade {
		return found
	}
	for _, other := range n.ahead {
		if g.has[other] {
			obstacles = append(obstacles, obstacle{mode: other.Mode, of: other})
		}
	}
	return store.Blockers(n.Mode, obstacles, modeOf)
}

// stuck returns those of nodes that keep each other waiting for ever. It drops whoever can
// be granted even if all the rest stay, until nobody can.
func stuck(nodes []*node) []*node {
	for {
		g := groupOf(nodes)
		rest := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return g.blockers(n) == nil })
		if len(rest) == len(nodes) {
			return rest
		}
		nodes = rest
	}
}

// smallest returns some of the stuck nodes that are stuck by themselves, and would not be
// without any one of them. So a request that only waits for a cycle is not in it. The old
// are preferred, so that a newcomer seldom changes the result.
func smallest(nodes []*node) []*node {
	members := groupOf(nodes).follow(nodes[0])
	slices.SortFunc(members, func(a, b *node) int { return byAge(a.Party, b.Party) })
	for _, n := range slices.Backward(members) {
		if rest := stuck(without(members, n)); len(rest) > 0 {
			members = rest
		}
	}
	return members
}

// follow returns first, whom it waits for, whom those wait for, and so on.
func (g group) follow(first *node) []*node {
	reached := []*node{first}
	for i := 0; i < len(reached); i++ {
		for _, o := range g.blockers(reached[i]) {
			if !slices.Contains(reached, o.of) {
				reached = append(reached, o.of)
			}
		}
	}
	return reached
}

func without(nodes []*node, gone ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return slices.Contains(gone, n) })
}
