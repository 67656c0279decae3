//go:build unix

package fence_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/lockdir/lockdir/fence"
)

func TestWriteFileFollowsLinksToOneGuard(t *testing.T) {
	g := newGuarded(t)
	t.Chdir(g.dir)
	g.want(os.Symlink("data", "link"), nil)
	g.want(os.Symlink(".", "here"), nil)
	g.want(fence.WriteFile(t.Context(), 2, "link", []byte("new"), 0o600), nil)
	for _, path := range []string{"data", "link", "here/here/link"} {
		g.want(fence.WriteFile(t.Context(), 1, path, []byte("stale"), 0o600), fence.ErrStale)
	}
	if got := g.read("data"); got != "new" {
		t.Fatalf("the file holds %q", got)
	}
	g.wantFiles("data", "data.fence", "here", "link")
}

func TestWriteFileKeepsPermissions(t *testing.T) {
	g := newGuarded(t)
	t.Chdir(g.dir)
	for _, want := range []fs.FileMode{0o700, 0o666} {
		g.want(fence.WriteFile(t.Context(), 1, "data", nil, 0o700), nil)
		info, err := os.Stat("data")
		g.want(err, nil)
		if info.Mode() != want {
			t.Fatalf("the mode is %v, want %v", info.Mode(), want)
		}
		g.want(os.Chmod("data", 0o666), nil)
	}
}
