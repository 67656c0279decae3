package lockfile_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
)

// As an overlay's cached listing does, after a change in the directory behind it.
func TestALockFileThatIsListedButNeverThereIsAnErrorAndNoEndlessLoop(t *testing.T) {
	phantom := "0000000000000000001." + strings.Repeat("a", 26) + ".exclusive.lock"
	listings := 0
	defer seam.Install(seam.Hooks{Listed: func(dir string, names []string) []string {
		if filepath.Base(dir) != "k" {
			return names
		}
		listings++
		if listings > 10_000 {
			t.Fatal("it goes round and round")
		}
		return append(names, phantom)
	}})()
	s, err := lockfile.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, try := range []bool{false, true} {
		_, err := s.Ask(t.Context(), store.Request{Key: "k", Try: try})
		if err == nil || errors.Is(err, store.ErrBusy) || !strings.Contains(err.Error(), "overlay") {
			t.Errorf("got %v", err)
		}
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}

// As on a file system whose listings come from a cache.
func TestAListingThatLacksTheClaimsOwnLockFileNeverGrants(t *testing.T) {
	s, err := lockfile.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	holder, err := store.Acquire(t.Context(), s, store.Request{Key: "k"})
	if err != nil {
		t.Fatal(err)
	}
	restore := seam.Install(seam.Hooks{Listed: func(string, []string) []string { return nil }})
	claim, err := s.Ask(t.Context(), store.Request{Key: "k"})
	restore()
	if err == nil {
		t.Errorf("beside a holder, a claim has the token %d", claim.Token())
		_ = claim.Release()
	} else if !strings.Contains(err.Error(), "does not list the lock file just made") {
		t.Errorf("got %v", err)
	}
	if err := errors.Join(holder.Release(), s.Close()); err != nil {
		t.Fatal(err)
	}
}
