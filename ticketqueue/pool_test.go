package ticketqueue_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

// A request that has waited in memory may join a full pool without a listing. Arrivals in
// the future are what a clock that was set back leaves behind.
func TestAPoolKeepsItsOrderWhenTheClockIsSetBack(t *testing.T) {
	const slots = 17
	for name, setBack := range map[string]time.Duration{"steady": 0, "set back": time.Hour} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			mine, other := openStore(t, dir), openStore(t, dir)
			join := func(s *ticketqueue.Store, label string, lead time.Duration, late bool) {
				req := store.Request{Key: "k", Mode: store.Slots(slots), Label: label, Late: late}
				req.Arrival = store.Arrive() + store.Arrival(lead)
				claim, err := s.Ask(t.Context(), req)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = claim.Release() })
			}
			for range slots {
				join(other, "", setBack, false)
			}
			join(mine, "1", setBack, false)
			join(other, "2", setBack, false)
			join(mine, "3", 0, true)
			join(other, "4", 0, false)
			join(mine, "5", 0, true)

			st, err := mine.Status(t.Context(), "k")
			var order []string
			for _, p := range st.Waiters {
				order = append(order, p.Label)
			}
			if err != nil || len(st.Holders) != slots || !slices.Equal(order, []string{"1", "2", "3", "4", "5"}) {
				t.Fatalf("%d hold, and the queue is %q: %v", len(st.Holders), order, err)
			}
		})
	}
}
