package fsx

import (
	"os"
	"runtime"
)

// Move renames the file source, for programs that know nothing of this package to
// open. It fails with [io/fs.ErrExist] if name exists. On Unix, a crash or a failed
// removal can leave the old name too.
func (d *Dir) Move(name, source string) error { return d.move(name, source) }

// moveByLink is for systems on which a rename would replace name.
func (d *Dir) moveByLink(name, source string) error { //nolint:unused,nolintlint // on Unix
	err := d.Link(name, d, source)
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
