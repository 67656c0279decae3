package power

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

// An arrival is all that a request takes from the clock, so giving each waiter an
// earlier one than the last is setting the clock back between them.
func TestWaitersKeepTheirOrderWhenTheClockIsSetBack(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testproc.Patience)
	defer cancel()
	dir, now := t.TempDir(), time.Now()
	var labels []string
	var claims []store.Claim
	var s *ticketqueue.Store
	for _, clock := range []time.Duration{24 * time.Hour, time.Hour, 0, -time.Second, time.Minute, -24 * time.Hour} {
		process, err := ticketqueue.Open(dir)
		must(t, err)
		t.Cleanup(func() { must(t, process.Close()) })
		claim, err := process.Ask(ctx, store.Request{Key: "key", Label: clock.String(), Arrival: store.Arrival(now.Add(clock).UnixNano())})
		must(t, err)
		s, labels, claims = process, append(labels, clock.String()), append(claims, claim)
	}
	for i, claim := range claims {
		must(t, claim.Wait(ctx))
		st, err := s.Status(ctx, "key")
		must(t, err)
		var queue []string
		for _, p := range slices.Concat(st.Holders, st.Waiters) {
			queue = append(queue, p.Label)
		}
		// One that went out of turn would have had the others' tickets removed.
		if !slices.Equal(queue, labels[i:]) {
			t.Errorf("the queue is %q, want %q", queue, labels[i:])
		}
		must(t, claim.Release())
	}
}
