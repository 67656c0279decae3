// Compute-once needs a table of primes. However many processes start together, one
// builds the table and the others use it.
//
//	compute-once DIR & compute-once DIR & compute-once DIR
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/big"
	"os"
	"path/filepath"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/once"
)

var work = flag.Duration("work", time.Second, "how much longer the build takes")

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: compute-once [-work DURATION] DIR")
	}
	locks, err := lockdir.Open(filepath.Join(flag.Arg(0), "locks"))
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(flag.Arg(0), "primes.txt")
	if err := errors.Join(once.File(context.Background(), locks, path, build), locks.Close()); err != nil {
		log.Fatal(err)
	}

	// A file that exists is complete, so reading it needs no lock.
	table, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bytes.Count(table, []byte("\n")), "primes")
}

func build(_ context.Context, f *os.File) error {
	w := bufio.NewWriter(f)
	for n := range int64(10_000) {
		if big.NewInt(n).ProbablyPrime(0) {
			if _, err := fmt.Fprintln(w, n); err != nil {
				return err
			}
		}
	}
	fmt.Println("building")
	time.Sleep(*work) // kill it here, and the next process builds instead
	return w.Flush()
}
