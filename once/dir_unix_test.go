//go:build unix

package once_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/seam"
)

// unprivileged runs the rest of a test without the power to ignore permissions.
func unprivileged(t *testing.T) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return
	}
	if err := syscall.Seteuid(nobody); err != nil {
		t.Skipf("cannot give up root: %v", err)
	}
	t.Cleanup(func() {
		if err := syscall.Seteuid(0); err != nil {
			t.Fatal(err)
		}
	})
}

func (s site) wantMode(path string, want fs.FileMode) {
	s.Helper()
	info, err := os.Lstat(path)
	s.want(err, nil)
	if got := info.Mode() &^ fs.ModeDir; got != want {
		s.Fatalf("%s has the mode %v, want %v", path, got, want)
	}
}

func TestOddEntriesAreKeptOrRemovedAndNoLinkIsFollowed(t *testing.T) {
	unprivileged(t)
	s := newTreeSite(t)
	outside := s.dir + "/outside"
	s.want(errors.Join(os.Mkdir(outside, 0o700), os.WriteFile(outside+"/file", nil, 0), os.Chmod(outside, 0o500)), nil)
	odd := func(_ context.Context, draft string) error {
		s.want(errors.Join(
			unix.Mkfifo(draft+"/fifo", 0o600),
			os.WriteFile(draft+"/unreadable", nil, 0),
			os.MkdirAll(draft+"/closed/deep", 0o700), os.WriteFile(draft+"/closed/deep/file", nil, 0o400),
			os.Chmod(draft+"/closed/deep", 0o500), os.Chmod(draft+"/closed", 0),
			os.Symlink(outside, draft+"/link-absolute"), os.Symlink("../outside", draft+"/link-relative"),
			os.Symlink("fifo", draft+"/link-fifo"), os.Symlink("nowhere", draft+"/link-dangling"), os.Symlink(".", draft+"/link-loop"),
			os.Link(outside+"/file", draft+"/hard"),
			os.Chmod(draft, 0o500),
		), nil)
		return nil
	}
	restore := seam.Install(seam.Hooks{Before: func(_ seam.Op, path string) error {
		if strings.Contains(path, "/link-") || strings.Contains(path, "/outside") {
			t.Errorf("it went to %s", path)
		}
		return nil
	}})
	defer restore()

	s.want(s.tree(func(ctx context.Context, draft string) error { return errors.Join(odd(ctx, draft), fs.ErrInvalid) }), fs.ErrInvalid)
	s.wantTop("outside")
	s.want(s.tree(odd), nil)
	s.wantTop("outside", "result")
	for path, mode := range map[string]fs.FileMode{
		outside: 0o500, outside + "/file": 0,
		s.path: 0o500, s.path + "/unreadable": 0, s.path + "/closed": 0, s.path + "/fifo": fs.ModeNamedPipe | 0o600,
	} {
		s.wantMode(path, mode)
	}
}

func TestReplacedDraftIsNotPublishedOrFollowed(t *testing.T) {
	s := newTreeSite(t)
	outside := s.dir + "/outside"
	s.want(errors.Join(os.Mkdir(outside, 0o700), os.WriteFile(outside+"/file", nil, 0o400), os.Chmod(outside, 0o500)), nil)
	for _, replace := range []func(string) error{
		func(draft string) error { return os.Mkdir(draft, 0o777) },
		func(draft string) error { return os.Symlink("outside", draft) },
	} {
		err := s.tree(func(_ context.Context, draft string) error { return errors.Join(os.Remove(draft), replace(draft)) })
		if err == nil || !strings.Contains(err.Error(), "removed or replaced") {
			t.Fatalf("got error %v", err)
		}
		s.wantTop("outside")
		s.wantMode(outside, 0o500)
		s.wantMode(outside+"/file", 0o400)
	}
}
