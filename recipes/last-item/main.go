// Last-item sells from a stock that many processes share, and never sells an item twice.
//
//	mkdir shop; echo 1 > shop/stock
//	last-item shop & last-item shop & last-item shop
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fence"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: last-item DIR")
	}
	dir := os.Args[1]
	locks, err := lockdir.Open(filepath.Join(dir, "locks"))
	if err != nil {
		log.Fatal(err)
	}
	// The lock covers the read as well as the write. Otherwise two buyers could
	// both see the last item.
	err = locks.Do(context.Background(), "stock", func(ctx context.Context, lease *lockdir.Lease) error {
		return sell(ctx, filepath.Join(dir, "stock"), lease.Token())
	})
	if err := errors.Join(err, locks.Close()); err != nil {
		log.Fatal(err)
	}
}

func sell(ctx context.Context, path string, token lockdir.Token) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	stock, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%s does not hold a number: %w", path, err)
	}
	if stock <= 0 {
		fmt.Println("sold out")
		return nil
	}
	// A crash cannot leave half of this write, and a buyer who has lost the lock
	// cannot undo a later sale.
	if err := fence.WriteFile(ctx, token, path, fmt.Appendln(nil, stock-1), 0o666); err != nil {
		return err
	}
	fmt.Printf("bought one, %d left\n", stock-1)
	return nil
}
