// Transfer moves money between two accounts, which start with 100 each. Transfers in
// opposite directions cannot deadlock, and those between other accounts do not wait.
//
//	transfer DIR a b 70 & transfer DIR b a 20 & transfer DIR a c 70
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lockdir/lockdir"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: transfer DIR FROM TO AMOUNT")
	}
	dir, from, to := os.Args[1], os.Args[2], os.Args[3]
	amount, err := strconv.Atoi(os.Args[4])
	if err != nil || amount <= 0 {
		log.Fatalf("the amount must be a whole number above 0, not %q", os.Args[4])
	}
	locks, err := lockdir.Open(filepath.Join(dir, "locks"))
	if err != nil {
		log.Fatal(err)
	}

	// Both or neither. Two calls of Acquire could each get one, and wait for ever.
	lease, err := locks.AcquireAll(context.Background(), []string{"account/" + from, "account/" + to})
	if err != nil {
		log.Fatal(err)
	}
	err = transfer(filepath.Join(dir, "ledger"), from, to, amount)
	if err := errors.Join(err, lease.Release(), locks.Close()); err != nil {
		log.Fatal(err)
	}
}

const entry = "%q pays %q %d\n"

// transfer adds one line to the ledger. Locks keep others out, but would not make
// two writes into one: with a file for each account, a crash could lose money.
func transfer(path, from, to string, amount int) (err error) {
	ledger, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ledger.Close()) }()
	change, err := totals(ledger)
	if err != nil {
		return err
	}
	if balance := 100 + change[from]; balance < amount {
		fmt.Printf("refused: %q has only %d\n", from, balance)
		return nil
	}
	if _, err := fmt.Fprintf(ledger, entry, from, to, amount); err != nil {
		return err
	}
	if err := ledger.Sync(); err != nil {
		return err
	}
	change[from] -= amount
	change[to] += amount
	fmt.Printf("paid: %q has %d, %q has %d\n", from, 100+change[from], to, 100+change[to])
	return nil
}

// totals returns what each account has gained or lost.
func totals(ledger io.Reader) (map[string]int, error) {
	text, err := io.ReadAll(ledger)
	if err != nil {
		return nil, err
	}
	change := map[string]int{}
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, "\n") {
			break // a transfer between other accounts is writing it
		}
		var from, to string
		var amount int
		if _, err := fmt.Sscanf(line, entry, &from, &to, &amount); err != nil {
			return nil, fmt.Errorf("the ledger has a bad line, %q: %w", line, err)
		}
		change[from] -= amount
		change[to] += amount
	}
	return change, nil
}
