// Leader runs a periodic job in only one of several processes. The others stand by,
// and the next takes over as soon as the leader stops or dies.
//
//	leader DIR a & leader DIR b &
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/election"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: leader DIR NAME")
	}
	locks, err := lockdir.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(serve(election.New(locks, "scheduler"), os.Args[2]), locks.Close()); err != nil {
		log.Fatal(err)
	}
}

// serve returns nil when the process is asked to stop.
func serve(scheduler *election.Election, name string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for ctx.Err() == nil {
		term, err := scheduler.Campaign(ctx, name)
		if errors.Is(err, context.Canceled) {
			break
		}
		if err != nil {
			return err
		}
		fmt.Printf("%s leads in epoch %d\n", name, term.Epoch())
		lead(ctx, term)
		if err := term.Resign(); errors.Is(err, lockdir.ErrLost) {
			fmt.Println(name, "was deposed, and stands again")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// lead runs the job every second, until the term or ctx ends.
func lead(ctx context.Context, term *election.Term) {
	for tick := time.Tick(time.Second); ; {
		fmt.Println("running the job") // what it writes should carry term.Epoch()
		select {
		case <-tick:
		case <-term.Context().Done():
			return
		case <-ctx.Done():
			return
		}
	}
}
