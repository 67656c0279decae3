// Crashed-holder runs a migration of five steps, and carries on where a holder that
// crashed left off. Nobody has to clear the lock, and no timeout has to pass.
//
//	crashed-holder -crash 3 DIR; crashed-holder DIR
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fence"
)

var crash = flag.Int("crash", 0, "die before this `step`, without releasing the lock")

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: crashed-holder [-crash STEP] DIR")
	}
	locks, err := lockdir.Open(filepath.Join(flag.Arg(0), "locks"))
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(locks.Do(context.Background(), "migration", migrate), locks.Close()); err != nil {
		log.Fatal(err)
	}
}

// The lock frees itself, but the work does not finish itself. So migrate notes each
// step when it is done. A crash between a step and its note repeats that step,
// which must therefore be safe to repeat.
func migrate(ctx context.Context, lease *lockdir.Lease) error {
	progress := filepath.Join(flag.Arg(0), "progress")
	done, err := stepsDone(progress)
	if err != nil {
		return err
	}
	fmt.Printf("token %d: %d steps are done\n", lease.Token(), done)
	for step := done + 1; step <= 5; step++ {
		if step == *crash {
			os.Exit(3) // like a kill, this runs no deferred call
		}
		fmt.Println("step", step)
		if err := fence.WriteFile(ctx, lease.Token(), progress, []byte(strconv.Itoa(step)), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func stepsDone(progress string) (int, error) {
	text, err := os.ReadFile(progress)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}
