package keydir

import (
	"io/fs"
	"path/filepath"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/store"
)

// Link creates the lock file and rings the bell, unless the request has one and it is
// still there.
func (f *Files) Link(k *Key) error {
	if err := f.writeNote(k); err != nil {
		return err
	}
	// A sleeper that saw an earlier link of this name may add to the wants before this
	// one, and fall asleep after it. So only the first link reads them.
	if !f.linked {
		f.wants, _ = f.bell.Wants()
	}
	if f.Lock == "" {
		f.session.marks.Promise(f.mark)
	}
	name := filepath.Base(f.lockPath)
	if err := k.dir.Link(name, f.session.owners, f.Owner); err != nil {
		if f.Lock != "" {
			return errs.Unless(fs.ErrExist, err)
		}
		return err
	}
	f.Lock, f.linked = name, true
	f.session.links.Add(1)
	if rang := f.bell.Ring(); !rang {
		f.deaf = true
	}
	return nil
}

// Unlink removes the lock file, if there is one.
func (f *Files) Unlink(k *Key) error {
	if f.Lock != "" {
		if err := errs.Unless(fs.ErrNotExist, k.dir.Remove(f.Lock)); err != nil {
			return err
		}
		f.Lock = ""
		if f.Wanted() {
			f.session.marks.Wake(f.mark) // It is not finished, as it may be linked again.
		}
	}
	f.forgetMark()
	return nil
}

// forgetMark clears the mark of a lock file that is gone.
func (f *Files) forgetMark() {
	if err := f.Activate(); err != nil {
		// Another file of this name would look idle. A new session brings a new name.
		_ = f.session.retire()
		f.idle = false
	}
}

// Idle reports whether the lock file is marked idle.
func (f *Files) Idle() bool { return f.idle }

// MarkIdle marks the lock file, which need not exist yet, and reports whether it could.
func (f *Files) MarkIdle() bool {
	f.idle = !f.deaf && f.session.marks.Set(f.mark)
	return f.idle
}

// Activate clears the lock file's mark, if it is set. If it cannot, it fails with [ErrMoved].
func (f *Files) Activate() error {
	if !f.idle {
		return nil
	}
	if cleared := f.session.marks.Clear(f.mark); !cleared {
		return ErrMoved
	}
	f.idle = false
	return nil
}

// Bell is the counts of a key's bell.
type Bell struct{ Rings, Wants uint64 }

// ReadBell returns false if the request cannot rely on the bell.
func (f *Files) ReadBell() (Bell, bool) {
	rings, heardRings := f.bell.Rings()
	wants, heardWants := f.bell.Wants()
	return Bell{rings, wants}, heardRings && heardWants && !f.deaf
}

// Active returns l without the lock files that are idle or finished, of those whose mode
// matters, unless the request believes no mark.
func (f *Files) Active(l Listing, matters func(store.Mode) bool) Listing {
	if f.deaf {
		return l
	}
	return l.active(f.session.marks, matters)
}

// Wanted reports whether somebody may be asleep until the request goes.
func (f *Files) Wanted() bool {
	if f.Ticket != "" {
		return true
	}
	wants, ok := f.bell.Wants()
	return !ok || wants != f.wants
}

// Verify fails with [store.ErrLost] unless the lock file is at its path, and is no
// mere copy. It goes by the absolute path, as the other processes do, and so also
// learns if a directory above was moved.
func (f *Files) Verify() error {
	there, err := fsx.Names(f.lockPath, f.session.owner.FileID())
	if err == nil && !there {
		return store.ErrLost
	}
	return err
}

// MarksInPlace reports whether the request uses the same marks file as the others. If it
// has been replaced, the next request opens the new one.
func (f *Files) MarksInPlace() bool {
	if f.session.marks.Outdated() {
		_ = f.session.retire() // It cannot close yet, as we are one of its users.
		return false
	}
	return f.session.marks != nil
}
