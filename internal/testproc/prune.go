package testproc

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
)

// PruneToNothing prunes a directory that nobody living uses, and fails the test if
// more than its fixed entries and the records of abandoned work are left. It removes those too.
func PruneToNothing(t testing.TB, dir string) {
	t.Helper()
	locks, err := lockdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(PruneAll(t.Context(), locks), locks.Close(), fs.WalkDir(os.DirFS(dir), ".", func(entry string, _ fs.DirEntry, err error) error {
		if !slices.Contains([]string{".", "format", "fence", "marks", "owners", "keys"}, entry) {
			t.Errorf("%s is left after a prune", entry)
		}
		return err
	}))
	if err != nil {
		t.Error(err)
	}
}

// PruneAll prunes, and then removes what a prune has to keep: the records of abandoned
// work, with their notes and their keys' directories.
func PruneAll(ctx context.Context, locks *lockdir.Locker) error {
	if _, err := locks.Prune(ctx); err != nil {
		return err
	}
	for _, entry := range Entries(locks.Dir()) {
		if path.Ext(entry) != ".abandoned" {
			continue
		}
		record := filepath.Join(locks.Dir(), entry)
		request := strings.SplitN(filepath.Base(record), ".", 3)
		if err := fsx.Remove(record); err != nil {
			return err
		}
		_ = fsx.Remove(filepath.Join(filepath.Dir(record), request[0]+"."+request[1]+".note")) // It may have none.
		_ = os.Remove(filepath.Dir(record))                                                    // What else is in there stays.
	}
	return nil
}
