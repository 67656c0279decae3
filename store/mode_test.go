package store_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/lockdir/lockdir/store"
)

var modes = []store.Mode{store.Exclusive, store.Shared, store.Upgradable, store.Upgrade, store.Slots(1), store.Slots(2), store.Slots(4)}

func TestModesSurviveTextAndJSON(t *testing.T) {
	text, err := json.Marshal(modes)
	if want := `["exclusive","shared","upgradable","upgrade","slots-1","slots-2","slots-4"]`; string(text) != want || err != nil {
		t.Fatalf("got %s, %v, want %s", text, err, want)
	}
	var back []store.Mode
	if err := json.Unmarshal(text, &back); !slices.Equal(back, modes) || err != nil {
		t.Errorf("got %v, %v, want %v", back, err, modes)
	}
}

func TestAnUnknownModeCountsAsExclusive(t *testing.T) {
	for _, text := range []string{"", "intent", "Shared", "slots", "slots-", "slots-0", "slots--1", "slots-99999999999999999999"} {
		if mode, ok := store.ParseMode(text); ok || mode != store.Exclusive || mode.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q reads as %s, %t", text, mode, ok)
		}
	}
}

// A waiter sleeps on its blockers alone, so they must keep it out whoever else leaves.
func TestBlockersAreEnoughToBlock(t *testing.T) {
	itself := func(m store.Mode) store.Mode { return m }
	var check func(ahead []store.Mode)
	check = func(ahead []store.Mode) {
		for _, m := range modes {
			before := slices.Clone(ahead)
			found := store.Blockers(m, ahead, itself)
			if found != nil && store.Blockers(m, found, itself) == nil || !slices.Equal(ahead, before) {
				t.Fatalf("%s behind %v has the blockers %v, which admit it or have changed the list", m, before, found)
			}
			if len(ahead) > 0 && found == nil && store.Blockers(m, ahead[1:], itself) != nil {
				t.Fatalf("%s is granted behind %v, but not once the first has left", m, ahead)
			}
			if len(ahead) < 4 {
				check(append(before, m))
			}
		}
	}
	check(nil)
}
