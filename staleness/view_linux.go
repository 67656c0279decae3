package staleness

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/fsx"
)

// view is how a process sees a record. An overlay shows a file of the directory
// behind it with the same inode number, but a kernel lock taken on one side does
// not show on the other. So the owner adds its view to the record.
//
// The device would not do: a container that restarts mounts its overlay anew.
type view struct {
	system uint32 // the file system's type
	inode  uint64
}

const viewFormat = "file %x %d\n"

func viewOf(f *os.File) (view, error) {
	var file unix.Stat_t
	var system unix.Statfs_t
	err := errors.Join(unix.Fstat(int(f.Fd()), &file), unix.Fstatfs(int(f.Fd()), &system))
	return view{uint32(system.Type), file.Ino}, err
}

// addView appends a line to the new record f, and returns its length.
func addView(f *os.File) (n int, err error) {
	v, err := viewOf(f)
	if err == nil {
		n, err = fmt.Fprintf(f, viewFormat, v.system, v.inode)
	}
	if err == nil && v.system == unix.FUSE_SUPER_MAGIC {
		err = fsx.Sync(f) // or the other side finds the record empty
	}
	return n, err
}

// checkView fails if the record f, with the given text, was locked on the other
// side of an overlay. A copy of a record has another inode, and passes.
func checkView(f *os.File, text string) error {
	var theirs view
	line := text[strings.Index(text, "\nfile ")+1:]
	if _, err := fmt.Sscanf(line, viewFormat, &theirs.system, &theirs.inode); err != nil {
		return nil // it has no such line
	}
	ours, err := viewOf(f)
	if err == nil && ours.inode == theirs.inode && ours.system != theirs.system {
		return fmt.Errorf("%s: cannot tell if its owner lives, as one process uses an overlay and the other the directory behind it: "+
			"use the same mount, or break the key if the owner is dead", f.Name())
	}
	return err
}
