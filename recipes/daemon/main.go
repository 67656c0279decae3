// Daemon is a server of which only one copy runs. It locks first, then listens on a free
// port of the loopback address, and then publishes that as its label. A second copy prints
// where the first one is:
//
//	daemon DIR & sleep 1; daemon DIR; kill $!
//
// The address goes with the lease, so a killed daemon leaves no stale one behind.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/lockdir/lockdir"
)

const key = "daemon"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: daemon DIR")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(dir string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	locks, err := lockdir.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, locks.Close()) }()
	for {
		if err := locks.Do(ctx, key, serve, lockdir.SkipIfBusy()); !errors.Is(err, lockdir.ErrBusy) {
			return err
		}
		address, err := find(ctx, locks)
		if err != nil {
			return err
		}
		if address != "" {
			fmt.Println("already running at", address)
			return nil
		}
	}
}

// find waits for the running copy to publish its address. That is empty if the copy ends first.
func find(ctx context.Context, locks *lockdir.Locker) (address string, err error) {
	for st, err := range locks.Watch(ctx, key) {
		if err != nil || len(st.Holders) == 0 {
			return "", err
		}
		if label := st.Holders[0].Label; label != "" {
			return label, nil
		}
		fmt.Println("another copy is starting")
	}
	return "", ctx.Err()
}

// serve greets each caller, until a signal comes or the lease is lost.
func serve(ctx context.Context, lease *lockdir.Lease) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // That ends Accept.
	if err := lease.SetLabel(listener.Addr().String()); err != nil {
		return err
	}
	fmt.Println("listening at", listener.Addr())
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(conn, "hello from process", os.Getpid())
		if err := errors.Join(err, conn.Close()); err != nil {
			log.Print(err)
		}
	}
}
