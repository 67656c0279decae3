// Goroutines counts visits to three pages from 3,000 goroutines, with a lock for
// each page. Unlike a mutex, a key needs no setting up, and a wait for it can time out.
//
//	goroutines
package main

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"sync"
	"time"

	"github.com/lockdir/lockdir"
)

func main() {
	// To share the locks with other processes, change this line to lockdir.Open.
	locks := lockdir.InMemory()

	pages := []string{"/", "/about", "/shop"}
	visits := make([]int, len(pages))
	var visitors sync.WaitGroup
	for n := range 3000 {
		page := n % len(pages)
		visitors.Go(func() {
			err := locks.Do(context.Background(), pages[page], func(context.Context, *lockdir.Lease) error {
				seen := visits[page]
				runtime.Gosched() // without the lock, visits would get lost here
				visits[page] = seen + 1
				return nil
			}, lockdir.WaitAtMost(time.Minute))
			if err != nil {
				log.Fatal(err)
			}
		})
	}
	visitors.Wait()
	for page, path := range pages {
		fmt.Println(path, visits[page])
	}
}
