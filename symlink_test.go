//go:build unix

package lockdir_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
)

func linkTo(t *testing.T, target string) string {
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(target, link))
	return link
}

func TestALinkAndItsTargetAreOneDirectory(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{"present": t.TempDir(), "missing": filepath.Join(t.TempDir(), "new")} {
		t.Run(name, func(t *testing.T) {
			linked, direct := open(t, linkTo(t, dir)), open(t, dir)
			if linked.Dir() != direct.Dir() {
				t.Errorf("the directories are %s and %s", linked.Dir(), direct.Dir())
			}
			lease := hold(t, linked, "k")
			wantBusy(t, direct, "k")
			wantError(t, refusal(direct.Acquire(lease.Context(), "k")), lockdir.ErrDeadlock)
		})
	}
}

func TestRepointingTheLinkMovesNoLocker(t *testing.T) {
	t.Parallel()
	old, other := t.TempDir(), t.TempDir()
	link := linkTo(t, old)
	locks := open(t, link)
	lease := hold(t, locks, "before")
	must(t, errors.Join(os.Remove(link), os.Symlink(other, link)))

	hold(t, locks, "after")
	wantKeys(t, open(t, old), "after", "before")
	must(t, errors.Join(lease.Verify(), lease.Release()))
	wantKeys(t, open(t, old), "after")
	wantEntries(t, other)
}

func TestALinkInsideTheDirectoryIsNotFollowed(t *testing.T) {
	t.Parallel()
	for inside, target := range map[string]string{"keys": ".", "owners": ".", "keys/k": ".", "fence": "new", "format": "new", "marks": "new"} {
		t.Run(inside, func(t *testing.T) {
			dir, outside := t.TempDir(), t.TempDir()
			must(t, os.Mkdir(filepath.Join(outside, "empty"), 0o700)) // which a prune would take for an idle key
			link := filepath.Join(dir, inside)
			must(t, errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(filepath.Join(outside, target), link)))

			locks, err := lockdir.Open(dir)
			if err == nil {
				err = refusal(locks.Acquire(bounded(t), "k"))
				_, _ = locks.Prune(t.Context()) // it may refuse too
				must(t, locks.Close())
			}
			if errors.Is(err, lockdir.ErrBusy) || !strings.Contains(err.Error(), "/"+inside+":") {
				t.Errorf("got the error %q, want one that names the link", err)
			}
			wantEntries(t, outside, "empty")
		})
	}
}
