package fence_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestWriteFileByRootKeepsTheOwner(t *testing.T) {
	testproc.NeedRoot(t)
	g := newGuarded(t)
	t.Chdir(g.dir)
	g.want(os.WriteFile("data", nil, 0o600), nil)
	g.want(os.Chown("data", 1234, 5678), nil)
	g.want(fence.WriteFile(t.Context(), 1, "data", []byte("new"), 0o600), nil)
	info, err := os.Stat("data")
	g.want(err, nil)
	if st := info.Sys().(*syscall.Stat_t); st.Uid != 1234 || st.Gid != 5678 {
		t.Fatalf("the file belongs to %d:%d", st.Uid, st.Gid)
	}
}
