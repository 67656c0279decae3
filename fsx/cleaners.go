package fsx

import "github.com/lockdir/lockdir/internal/seam"

// KeepFromCleaners asks systemd-tmpfiles to leave d and all in it alone until d is
// closed, by taking a shared kernel lock on d. It never waits: if somebody has the
// exclusive lock, as that cleaner does while it works, the request is dropped.
// [Dir.Touch] helps then, and against other cleaners.
func (d *Dir) KeepFromCleaners() { _ = d.do(seam.Lock, "", d.keepFromCleaners) }

// Touch sets an entry's times to now, so that it does not look abandoned.
func (d *Dir) Touch(name string) error {
	return d.do(seam.Write, name, func() error { return d.touch(name) })
}
