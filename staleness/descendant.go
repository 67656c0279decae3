package staleness

import "github.com/lockdir/lockdir/fsx"

// Descendant returns the PID of a process that keeps p's record alive after p has
// ended, or 0 if it finds none. The record, or a link to it, is name in dir.
//
// That is p's heir while it runs. Otherwise, on Linux, it is the oldest process that
// has inherited the record, of those whose descriptors the caller may see. The answer
// is for people to read: it has no part in who is dead.
func (p Process) Descendant(dir *fsx.Dir, name string) int {
	if heir := p.Heir(); heir.Find() == Running {
		return heir.PID
	}
	return oldestWithLock(dir.Join(name))
}
