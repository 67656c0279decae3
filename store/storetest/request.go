package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

// ask is a request as a scenario writes it.
type ask struct {
	mode  store.Mode
	keys  []string // as the scenario names them; nil for its main key
	skip  bool
	limit time.Duration
	party int      // from 1; 0 for the next in turn
	base  *request // of an upgrade
}

var (
	exclusive  = ask{mode: store.Exclusive}
	shared     = ask{mode: store.Shared}
	upgradable = ask{mode: store.Upgradable}
)

func slots(n int) ask { return ask{mode: store.Slots(n)} }

func upgradeOf(base *request) ask {
	return ask{mode: store.Upgrade, keys: base.keys, party: base.party, base: base}
}

func (a ask) try() ask                   { a.skip = true; return a }
func (a ask) atMost(d time.Duration) ask { a.limit = d; return a }
func (a ask) on(keys ...string) ask      { a.keys = keys; return a }
func (a ask) by(party int) ask           { a.party = party; return a }

// request is an ask that has been made.
type request struct {
	ask
	handle *testproc.Request
	number int
	floor  lockdir.Token // the highest token granted before it was made

	token lockdir.Token // these two may be read once it has returned
	err   error

	returned, released bool
}

func (r *request) String() string {
	verb := "request"
	if r.skip {
		verb = "try"
	}
	return fmt.Sprintf("%s %d (%s, on %q, by %s)", verb, r.number, r.mode, r.keys, label(r.party))
}

// label tells a party's requests from the others'. All of its own have the same
// one, so that they can share entries in the store.
func label(party int) string { return fmt.Sprint("party ", party) }

// follows reports whether r could only be granted after the grant earlier.
func (r *request) follows(earlier *request) bool {
	together := r.mode.Slots() > 0 && earlier.mode.Slots() > 0 && !earlier.released
	sameKey := slices.ContainsFunc(r.keys, func(key string) bool { return slices.Contains(earlier.keys, key) })
	return sameKey && !together && r.mode.WaitsFor(earlier.mode)
}
