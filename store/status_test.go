package store_test

import (
	"testing"
	"time"

	"github.com/lockdir/lockdir/store"
)

func TestStatusIsOneSafeLine(t *testing.T) {
	future := time.Now().Add(time.Hour) // so that the age is always zero
	one := store.Party{PID: 7, Since: future}
	const text = "pid 7 (exclusive, 0s)"
	for want, st := range map[string]store.Status{
		"free":               {},
		"awaited by " + text: {Waiters: []store.Party{one}},
		"held by " + text + "; awaited by " + text + ", " + text + ", " + text + " and 2 more": {
			Holders: []store.Party{one}, Waiters: []store.Party{one, one, one, one, one},
		},
		`held by an unknown process (a\x1bb, "c\nd", shared, 0s)`: {
			Holders: []store.Party{{Program: "a\x1bb", Label: "c\nd", Mode: store.Shared, Since: future}},
		},
		"held by pid 1 (exclusive, 0s, in another PID namespace)": {Holders: []store.Party{{PID: 1, Foreign: true, Since: future}}},
	} {
		if got := st.String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
