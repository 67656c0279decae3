// Command released is built inside the released commit, and so may use only what that
// commit has. It serves testproc's protocol or, given a lock directory and a path,
// builds that file with once.File.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/once"
)

func main() {
	testproc.Main()
	locks, err := lockdir.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	build := func(_ context.Context, f *os.File) error {
		testproc.Pause("building")
		_, err := f.WriteString("released")
		return err
	}
	waiting := lockdir.OnWait(func(lockdir.Status) { fmt.Println("waiting") })
	if err := once.File(context.Background(), locks, os.Args[2], build, waiting); err != nil {
		log.Fatal(err)
	}
}
