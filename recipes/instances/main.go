// Instances is a worker of which any number can run on one host. They share the
// files in DIR/inbox between them, with a lock for each, and need no coordinator.
//
//	mkdir -p mail/inbox; touch mail/inbox/{a,b,c,d}
//	instances mail & instances mail
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/lockdir/lockdir"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: instances DIR")
	}
	// Instances find each other by opening the same directory.
	locks, err := lockdir.Open(filepath.Join(os.Args[1], "locks"))
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(drain(locks, os.Args[1]), locks.Close()); err != nil {
		log.Fatal(err)
	}
}

func drain(locks *lockdir.Locker, dir string) error {
	inbox, sent := filepath.Join(dir, "inbox"), filepath.Join(dir, "sent")
	if err := os.MkdirAll(sent, 0o777); err != nil {
		return err
	}
	// The first pass leaves alone what others are busy with. The second waits for
	// it, in case one of them dies.
	for _, patience := range []lockdir.Option{lockdir.SkipIfBusy(), lockdir.Wait()} {
		messages, err := os.ReadDir(inbox)
		if err != nil {
			return err
		}
		for _, message := range messages {
			name := message.Name()
			err := locks.Do(context.Background(), "inbox/"+name, func(context.Context, *lockdir.Lease) error {
				return send(filepath.Join(inbox, name), filepath.Join(sent, name))
			}, patience)
			if err != nil && !errors.Is(err, lockdir.ErrBusy) {
				return err
			}
		}
	}
	return nil
}

func send(from, to string) error {
	text, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // another instance has sent it since the listing
	}
	if err != nil {
		return err
	}
	fmt.Printf("sending %q, %d bytes\n", filepath.Base(from), len(text))
	return os.Rename(from, to)
}
