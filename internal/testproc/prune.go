package testproc

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/lockdir/lockdir"
)

// PruneToNothing prunes a directory that nobody living uses, and fails the test if
// more than its fixed entries are left.
func PruneToNothing(t testing.TB, dir string) {
	t.Helper()
	locks, err := lockdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	_, err = locks.Prune(t.Context())
	err = errors.Join(err, locks.Close(), fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if !slices.Contains([]string{".", "format", "fence", "marks", "owners", "keys"}, path) {
			t.Errorf("%s is left after a prune", path)
		}
		return err
	}))
	if err != nil {
		t.Error(err)
	}
}
