//go:build unix

package fence

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives f the owner and group of old, where that is allowed: the owner
// takes root, and the group a member of it.
func keepOwner(f *os.File, old fs.FileInfo) {
	if st := old.Sys().(*syscall.Stat_t); f.Chown(int(st.Uid), int(st.Gid)) != nil {
		_ = f.Chown(-1, int(st.Gid))
	}
}
