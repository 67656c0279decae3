package local_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/lockdir/lockdir/internal/local"
	"github.com/lockdir/lockdir/store"
)

func TestAQueueShowsItsStoreOnlyTheStandIns(t *testing.T) {
	behind := &store.Memory{}
	queue := local.New(behind)
	var claims []*local.Request
	for i := range 400 {
		mode := []store.Mode{store.Exclusive, store.Shared, store.Upgradable, store.Slots(3)}[i%4]
		claim, err := queue.Ask(t.Context(), store.Request{Key: "k", Mode: mode, Label: fmt.Sprint(i)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		claims = append(claims, claim)
	}
	for i, claim := range claims {
		err := claim.Wait()
		shown, shownErr := behind.Status(t.Context(), "k")
		if err := errors.Join(err, shownErr, claim.Release()); err != nil {
			t.Fatal(err)
		}
		// One for each mode, three for the slots, and a reader beside the one that holds.
		if n := len(shown.Holders) + len(shown.Waiters); n > 7 {
			t.Fatalf("the store has %d requests at the grant of request %d", n, i)
		}
	}
	if keys, err := behind.Keys(t.Context()); len(keys) > 0 || err != nil {
		t.Errorf("the keys %q are left (%v)", keys, err)
	}
}
