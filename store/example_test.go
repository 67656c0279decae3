package store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lockdir/lockdir/store"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A request has two phases: Ask takes its place, and Wait sees it granted.
func ExampleMemory() {
	ctx := context.Background()
	var s store.Memory
	first, err := store.Acquire(ctx, &s, store.Request{Key: "report"})
	check(err)

	second, err := s.Ask(ctx, store.Request{Key: "report"})
	check(err)
	fmt.Println("granted at once:", second.Token() != 0)

	check(first.Release())
	check(second.Wait(ctx))
	fmt.Println("newer token:", second.Token() > first.Token())
	check(second.Release())
	// Output:
	// granted at once: false
	// newer token: true
}

func ExampleBlockers() {
	ahead := []store.Mode{store.Shared, store.Upgradable}
	for _, asked := range []store.Mode{store.Shared, store.Upgradable, store.Exclusive} {
		fmt.Println(asked, "waits for", store.Blockers(asked, ahead, func(m store.Mode) store.Mode { return m }))
	}
	// Output:
	// shared waits for []
	// upgradable waits for [upgradable]
	// exclusive waits for [upgradable]
}
