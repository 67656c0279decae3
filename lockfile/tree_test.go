package lockfile_test

import (
	"path/filepath"
	"testing"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

func TestAPruneThatRacesTheFirstUseSparesLiveWaiters(t *testing.T) {
	dir := t.TempDir()
	pruner, err := lockfile.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer pruner.Close() //nolint:errcheck // it never asks
	users, err := ticketqueue.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer users.Close() //nolint:errcheck // its claims report
	// The prune has found no owners, and is about to look for keys.
	raced := false
	defer seam.Install(seam.Hooks{Before: func(_ seam.Op, path string) error {
		if !raced && filepath.Base(path) == "keys" {
			raced = true
			for range 2 { // a holder and a waiter
				claim, err := users.Ask(t.Context(), store.Request{Key: "k"})
				if err != nil {
					return err
				}
				t.Cleanup(func() { _ = claim.Release() })
			}
		}
		return nil
	}})()
	if removed, err := pruner.Prune(t.Context()); !raced || err != nil || removed != (store.Pruned{}) {
		t.Fatalf("raced: %v; Prune gives %+v, %v", raced, removed, err)
	}
}
