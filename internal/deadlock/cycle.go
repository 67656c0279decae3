package deadlock

import (
	"fmt"
	"slices"
	"strings"
)

// Cycle is waits that keep each other waiting, of which none could be left out. The first
// is the victim: the one that asked last, and so closed the cycle.
type Cycle []Link

// Link is one wait of a cycle.
type Link struct {
	Wait
	// Keeps is the holds that it is under, and that the others wait for. If there are none,
	// its place in the queue is what is in their way.
	Keeps []Hold
}

// describe puts the members in order: after each comes whom it waits for.
func describe(members []*node) (c Cycle) {
	g := groupOf(members)
	keeps := map[*node][]Hold{}
	for _, n := range members {
		for _, o := range g.blockers(n) {
			if o.hold != nil && !slices.Contains(keeps[o.of], *o.hold) {
				keeps[o.of] = append(keeps[o.of], *o.hold)
			}
		}
	}
	for _, n := range g.follow(members[len(members)-1]) {
		c = append(c, Link{*n.Wait, keeps[n]})
	}
	return c
}

// String spells out the cycle in one line that is safe to print on a terminal.
func (c Cycle) String() string {
	links := make([]string, len(c))
	for i, link := range c {
		links[i] = link.String()
	}
	return strings.Join(links, "; ")
}

func (l Link) String() string {
	text := fmt.Sprintf("%v waits for %.80q", l.Party, l.Key)
	if len(l.Keeps) == 0 {
		return text + " ahead in the queue"
	}
	var holds []string
	for _, h := range l.Keeps {
		holder := "it"
		if h.PID != l.PID {
			holder = fmt.Sprintf("its enclosing run, pid %d,", h.PID)
		}
		holds = append(holds, fmt.Sprintf("%s holds %.80q", holder, h.Key))
	}
	return text + " while " + strings.Join(holds, " and ")
}
