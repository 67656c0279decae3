package fsx

import "github.com/lockdir/lockdir/internal/seam"

// move renames, because removing any name of a file shuts out, and is shut out by,
// those who use os.Open. After a rename there is nothing left to remove.
func (d *Dir) move(name, source string) error {
	return d.do(seam.Rename, name, func() error { return d.rename(source, name) })
}
