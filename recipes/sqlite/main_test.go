package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

func init() {
	testproc.Role("sqlite", func([]string) error {
		main()
		return nil
	})
}

func TestDatabaseRefusesAStaleHolder(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := filepath.Join(t.TempDir(), "50% #1")
	var stale, fresh lockdir.Token
	stalled := testproc.Play(t, "sqlite", dir)
	stalled.Expect("token %d: what does tea cost?", &stale)

	locks, err := lockdir.Open(filepath.Join(dir, "locks"))
	must(err)
	_, err = locks.Break(t.Context(), "price/tea")
	must(err)
	must(locks.Close())

	// The first adds the row, and the second changes it.
	for _, price := range []string{"250", "300"} {
		successor := testproc.Play(t, "sqlite", dir)
		successor.Expect("token %d: what does tea cost?", &fresh)
		successor.Say(price)
		if said := successor.Succeed(); said != "saved "+price || fresh <= stale {
			t.Fatalf("with token %d after %d, the successor said %q", fresh, stale, said)
		}
	}

	stalled.Say("1")
	if said, code := stalled.Finish(); code != 1 || !strings.HasPrefix(said, "the database refused the price: stale token") {
		t.Fatalf("the stale holder exited with %d, and said %q", code, said)
	}

	moved := filepath.Join(t.TempDir(), "shop.db") // a path that needs no escaping
	must(os.Rename(filepath.Join(dir, "shop.db"), moved))
	db, err := sql.Open("sqlite", moved)
	must(err)
	defer func() { must(db.Close()) }()
	var price int
	var token lockdir.Token
	must(db.QueryRow(`SELECT price, token FROM prices WHERE product = 'tea'`).Scan(&price, &token))
	if price != 300 || token != fresh {
		t.Fatalf("the row has price %d and token %d, want 300 and %d", price, token, fresh)
	}
	// One lease may write any number of times.
	must(setPrice(t.Context(), db, "tea", 300, fresh))
}
