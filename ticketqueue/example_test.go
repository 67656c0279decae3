package ticketqueue_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Ask gives each request its place, and they are served in that order.
func Example() {
	dir, err := os.MkdirTemp("", "locks")
	check(err)
	s, err := ticketqueue.Open(dir)
	check(err)

	ctx := context.Background()
	var claims []store.Claim
	for _, label := range []string{"first", "second", "third"} {
		claim, err := s.Ask(ctx, store.Request{Key: "printer", Label: label})
		check(err)
		claims = append(claims, claim)
	}
	for _, claim := range claims {
		check(claim.Wait(ctx))
		st, err := s.Status(ctx, "printer")
		check(err)
		fmt.Println(st.Holders[0].Label, "holds, with", len(st.Waiters), "behind")
		check(claim.Release())
	}

	check(s.Close())
	check(os.RemoveAll(dir))
	// Output:
	// first holds, with 2 behind
	// second holds, with 1 behind
	// third holds, with 0 behind
}
