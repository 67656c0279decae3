package fsx

import (
	"os"
	"runtime"

	"github.com/lockdir/lockdir/internal/seam"
)

// Move renames the file source, for programs that know nothing of this package to
// open. It fails with [io/fs.ErrExist] if name exists. On Unix, a crash or a failed
// removal can leave the old name too.
func (d *Dir) Move(name, source string) error {
	if runtime.GOOS == "windows" {
		// Removing any name of a file shuts out, and is shut out by, those who use
		// os.Open. After a rename there is nothing left to remove.
		return d.do(seam.Rename, name, func() error { return d.rename(source, name) })
	}
	err := d.Link(name, d, source) // a rename would replace name
	if err == nil {
		_ = d.Remove(source)
	}
	return err
}

// AwaitMove returns when the [Dir.Move] that made path appear no longer keeps
// [os.Open] out, or after two seconds. Only on Windows is there anything to wait for.
func AwaitMove(path string) {
	if runtime.GOOS != "windows" {
		return
	}
	_ = persist(func() error { // any other obstacle is for the reader to report
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		return f.Close()
	})
}
