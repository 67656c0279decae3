package fence_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/testproc"
)

// Power loss is played by copying an ext4 image while it is mounted.
func TestGuardRemembersAfterPowerLossInTheWrite(t *testing.T) {
	if !testproc.Inside(t) {
		return
	}
	image := filepath.Join(t.TempDir(), "image")
	g := newGuarded(t)
	mounted := func(image string, use func()) {
		testproc.Run(t, "mount", "-o", "loop,commit=600", image, g.dir)
		defer testproc.Run(t, "umount", "--lazy", g.dir)
		use()
	}
	cut := func(name string) error {
		disk, err := os.ReadFile(image)
		if err != nil {
			return err
		}
		return os.WriteFile(image+name, disk, 0o600)
	}

	testproc.Run(t, "mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", image, "4M")
	mounted(image, func() {
		for _, token := range []fence.Token{10, 20} {
			g.want(g.Do(t.Context(), token, func() error { return cut(token.String()) }), nil)
		}
		g.want(fence.WriteFile(t.Context(), 30, filepath.Join(g.dir, "data"), []byte("kept"), 0o600), nil)
		g.want(cut("30"), nil)
	})
	for _, token := range []fence.Token{10, 20, 30} {
		mounted(image+token.String(), func() {
			g.offer(token-1, fence.ErrStale)
			g.offer(token, nil)
			if token == 30 && g.read("data") != "kept" {
				t.Errorf("the file holds %q", g.read("data"))
			}
		})
	}
}
