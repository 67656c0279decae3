package election_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/election"
)

func Example() {
	ctx := context.Background()
	locks := lockdir.InMemory() // or lockdir.Open, among processes
	primary := election.New(locks, "primary")

	term, err := primary.Campaign(ctx, "replica-1")
	if err != nil {
		log.Fatal(err)
	}
	// The leader works under term.Context(), and writes with term.Epoch().

	for leader, err := range primary.Watch(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if leader == nil {
			fmt.Println("nobody leads")
			break
		}
		fmt.Println(leader.Label, "leads")
		if err := term.Resign(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// replica-1 leads
	// nobody leads
}
