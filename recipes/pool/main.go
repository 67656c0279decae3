// Pool starts six child processes, and lets two of them work at a time.
//
//	pool DIR
//
// The children limit themselves, so the limit also holds across several pools, and a
// child that is killed gives its slot back.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/lockdir/lockdir"
)

const children, slots = 6, 2

func main() {
	var err error
	switch {
	case len(os.Args) == 2:
		err = parent(os.Args[1])
	case len(os.Args) == 3 && os.Args[1] == "-child":
		err = child(os.Args[2])
	default:
		err = errors.New("usage: pool DIR")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func parent(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	results := make(chan error)
	for n := range children {
		cmd := exec.Command(self, "-child", fmt.Sprint("job ", n+1))
		cmd.Env = append(os.Environ(), "LOCKDIR="+dir) // which OpenDefault reads
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		go func() { results <- cmd.Run() }()
	}
	for range children {
		err = errors.Join(err, <-results)
	}
	return err
}

func child(job string) error {
	locks, err := lockdir.OpenDefault()
	if err != nil {
		return err
	}
	err = locks.Do(context.Background(), "workers", func(context.Context, *lockdir.Lease) error {
		fmt.Println("start", job)
		time.Sleep(50 * time.Millisecond) // the work
		fmt.Println("end", job)
		return nil
	}, lockdir.Slots(slots), lockdir.Label(job))
	return errors.Join(err, locks.Close())
}
