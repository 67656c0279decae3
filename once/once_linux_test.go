package once_test

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/testproc"
)

func TestBindMountsLeadToOneLock(t *testing.T) {
	if !testproc.Inside(t) {
		return
	}
	s, elsewhere := newSite(t), t.TempDir()
	s.want(unix.Mount(s.dir, elsewhere, "", unix.MS_BIND, ""), nil)
	defer func() { s.want(unix.Unmount(elsewhere, unix.MNT_DETACH), nil) }()
	s.wantOneLock(filepath.Join(elsewhere, "result"))
}
