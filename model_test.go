package lockdir_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockdir/lockdir"
)

// The reference model says what the modes and orders mean, and shares no code with
// package store.

// besides lists, for each kind of request, the kinds that it can be granted beside.
var besides = map[string][]string{
	"exclusive":  {},
	"shared":     {"shared", "upgradable"},
	"upgradable": {"shared"},
	"upgrade":    {"upgradable"},
	"slots":      {"slots"},
}

var writersFirstRank = map[string]int{"exclusive": 0, "shared": 1, "slots": 1, "upgradable": 2}

// wish is a request that waits or holds.
type wish struct {
	id, locker int
	key, label string
	kind       string
	n          int   // of slots
	base       *wish // of an upgrade
	holds      bool

	floor  lockdir.Token // its token must be higher
	cancel context.CancelFunc
	lease  *lockdir.Lease
	err    error
}

func (w *wish) mode() string {
	if w.kind == "slots" {
		return fmt.Sprint("slots-", w.n)
	}
	return w.kind
}

func (w *wish) String() string {
	return fmt.Sprintf("#%d (%s on %s, Locker %d, label %q)", w.id, w.mode(), w.key, w.locker, w.label)
}

type model struct {
	order  string  // "arrival", "writers first" or "none"
	wishes []*wish // in order of arrival
}

func (m *model) those(match func(*wish) bool) (found []*wish) {
	for _, w := range m.wishes {
		if match(w) {
			found = append(found, w)
		}
	}
	return found
}

// byTurn orders two waiters.
func (m *model) byTurn(a, b *wish) int {
	rank := func(w *wish) int {
		switch {
		case w.kind == "upgrade":
			return -1
		case m.order == "writers first":
			return writersFirstRank[w.kind]
		}
		return 0
	}
	return cmp.Or(rank(a)-rank(b), a.id-b.id)
}

// admits reports whether w can be granted now.
func (m *model) admits(w *wish) bool {
	ahead := m.those(func(o *wish) bool {
		return o != w && o.key == w.key && (o.holds || o.kind == "upgrade" || m.order != "none" && m.byTurn(o, w) < 0)
	})
	room := w.n
	for _, o := range ahead {
		if !slices.Contains(besides[w.kind], o.kind) {
			return false
		}
		room = min(room, o.n)
	}
	return w.kind != "slots" || len(ahead) < room
}

// due returns the waiters that can be granted now.
func (m *model) due() []*wish {
	return m.those(func(w *wish) bool { return !w.holds && m.admits(w) })
}

func (m *model) upgradeOf(base *wish) *wish {
	if found := m.those(func(w *wish) bool { return w.base == base }); found != nil {
		return found[0]
	}
	return nil
}

func (m *model) remove(w *wish) {
	m.wishes = slices.DeleteFunc(m.wishes, func(o *wish) bool { return o == w })
}

// view returns what Status must show of one Locker's own requests.
func (m *model) view(locker int, key string) (holders, waiters []string) {
	mine := m.those(func(w *wish) bool { return w.locker == locker && w.key == key })
	slices.SortFunc(mine, m.byTurn)
	for _, w := range mine {
		switch upgrade := m.upgradeOf(w); {
		case !w.holds:
			waiters = append(waiters, w.mode()+" "+w.label)
		case upgrade == nil || !upgrade.holds:
			holders = append(holders, w.mode()+" "+w.label)
		}
	}
	slices.Sort(holders)
	return holders, waiters
}
