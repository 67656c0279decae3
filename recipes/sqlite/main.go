// Sqlite shows a SQL database refusing a holder that has lost its lock.
//
//	sqlite DIR
//
// It locks a product, asks for its new price, and saves that with its token. Leave
// one at its question, take its lock away with
//
//	lockdir break -d DIR/locks price/tea
//
// and let another finish. When you answer the first, the database turns it down.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fence"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: sqlite DIR")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) (err error) {
	locks, err := lockdir.Open(filepath.Join(dir, "locks"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, locks.Close()) }()

	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.Join(dir, "shop.db"))+"?_pragma=busy_timeout(30000)")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	_, err = db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS prices (
		product TEXT PRIMARY KEY, price INTEGER NOT NULL, token INTEGER NOT NULL)`)
	if err != nil {
		return err
	}

	lease, err := locks.Acquire(ctx, "price/tea")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lease.Release()) }()

	fmt.Printf("token %d: what does tea cost?\n", lease.Token())
	var price int
	if _, err := fmt.Scan(&price); err != nil {
		return fmt.Errorf("reading the price: %w", err)
	}
	// lease.Context() would stop most stale writes sooner. It is left out here to
	// show the token stopping all of them.
	if err := setPrice(ctx, db, "tea", price, lease.Token()); err != nil {
		return err
	}
	fmt.Println("saved", price)
	return nil
}

// setPrice checks the token and writes in one statement, so that nobody can come
// between the two.
func setPrice(ctx context.Context, db *sql.DB, product string, price int, token lockdir.Token) error {
	result, err := db.ExecContext(ctx, `
		INSERT INTO prices (product, price, token) VALUES (?, ?, ?)
		ON CONFLICT (product) DO UPDATE SET price = excluded.price, token = excluded.token
		WHERE prices.token <= excluded.token`, product, price, token)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		return fmt.Errorf("the database refused the price: %w", fence.ErrStale)
	}
	return err
}
