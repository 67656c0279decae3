package keydir

import (
	"errors"
	"path/filepath"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/store"
)

// Remove removes all the request's files. It fails with [store.ErrLost] if the lock
// file was not there. What it cannot remove it reports, and then tries again twice a
// second, also after the Root's Close. It is called once.
func (f *Files) Remove() error {
	if f.session == nil {
		return nil
	}
	// A copy keeps track of what is left, as an audit may still be reading f.
	left := *f
	lost, err := left.removeEach()
	if err != nil {
		rest := left
		time.AfterFunc(LookEvery, func() { _ = rest.Remove() })
	} else {
		if !f.session.keeps(f.keyName) {
			_ = f.session.keys.RemoveDir(f.keyName) // This fails if others use it.
		}
		err = f.session.leave()
	}
	if lost {
		return errors.Join(store.ErrLost, err)
	}
	return err
}

// removeEach stops at the first error. The lock file goes first, since waiters wake
// when the ticket does.
func (f *Files) removeEach() (lost bool, err error) {
	if f.abandoning {
		f.recorded, err = f.recordOwn()
		if err != nil {
			return false, err
		}
		f.abandoning = false
	}
	// A sleeper is woken first, as it need not wait for the files to go.
	finished := f.finishIfWanted()
	if f.Lock != "" {
		found, err := f.removeOne(f.Lock, f.lockPath)
		if err != nil {
			return false, err
		}
		if !finished {
			f.finishIfWanted() // One may have fallen asleep just before the removal.
		}
		f.Lock = ""
		lost = !found && !f.recorded
		if !found && !isGone(f.Path(f.recordName())) {
			f.note = "" // It stays with the record.
		}
	}
	f.forgetMark()
	for _, name := range []*string{&f.Ticket, &f.note} {
		if *name == "" {
			continue
		}
		if _, err := f.removeOne(*name, f.Path(*name)); err != nil {
			return lost, err
		}
		*name = ""
	}
	if finished {
		// Another file may have taken the word that says so, before a sleeper read it.
		f.session.marks.Wake(f.mark)
	}
	return lost, nil
}

func (f *Files) finishIfWanted() bool {
	if f.Lock == "" && f.Ticket == "" || !f.Wanted() {
		return false
	}
	f.session.marks.Finish(f.mark)
	return true
}

// removeOne goes by the absolute path, like Verify, and reports whether the file was there.
func (f *Files) removeOne(name, path string) (found bool, err error) {
	err = fsx.Remove(path)
	if fsx.IsGone(err) {
		// If the whole lock directory was moved, the file has moved with it.
		_ = f.session.keys.Remove(filepath.Join(f.keyName, name))
		return false, nil
	}
	return err == nil, err
}
