package keydir

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// A writer that ends without releasing leaves a record of abandoned work: its lock file is
// renamed instead of removed, which takes one step and no space. To a claim that is the
// same as a removal, so it does not matter that a listing can miss both names. Records are
// looked for only after a grant, and by then the record is there, or else the dead
// writer's lock file still is.

// record turns e's lock file into a record, and reports false if that file was gone. The
// caller still has to remove the lock file: if this claim was broken once before, both
// names are there, and the rename does nothing.
func (k *Key) record(e *Entry) (found bool, err error) {
	err = fsx.Rename(k.dir.Join(e.Lock), k.dir.Join(e.recordName()))
	if err != nil {
		if fsx.IsGone(err) {
			return false, nil
		}
		return false, err
	}
	// The records that were there before it now say nothing more.
	older := slices.DeleteFunc(slices.Clone(k.records), e.Same)
	k.records = []*Entry{{Arrival: e.Arrival, Owner: e.Owner, Mode: e.Mode}}
	_ = k.forget(older) // The next record tries again.
	return true, nil
}

// forget removes records, and dead writers' lock files that stand for them.
func (k *Key) forget(records []*Entry) error {
	var failures []error
	for _, e := range records {
		// The lock file goes first, since a rival may be turning it into the record just now.
		for _, name := range []string{e.Lock, e.recordName(), e.noteName()} {
			if name != "" {
				failures = append(failures, errs.Unless(fs.ErrNotExist, k.dir.Remove(name)))
			}
		}
	}
	return errors.Join(failures...)
}

// diedWriting reports whether the dead e may have been a writer at work. Its marks are
// read after the verdict, when they can no longer change.
func (k *Key) diedWriting(e *Entry) bool {
	table := k.tree.marks
	return e.Lock != "" && e.Mode.Writes() && !table.IsSet(e.mark) && !table.Finished(e.mark)
}

// Records returns the key's records of abandoned work, oldest first.
func (k *Key) Records() ([]*Entry, error) {
	var found []*Entry
	// If the first listing misses both names of a file that is being renamed, the second
	// has the new one.
	for range 2 {
		l, err := k.List()
		if err != nil {
			return nil, err
		}
		found = append(found, l.records...)
		for _, e := range l.Holders {
			if !e.Mode.Writes() {
				continue
			}
			if verdict, _ := k.examine(e); verdict == dead && k.diedWriting(e) && k.Present(e) {
				found = append(found, e)
			}
		}
	}
	slices.SortStableFunc(found, byRequest)
	return slices.CompactFunc(found, (*Entry).Same), nil
}

// Forget removes what Records returned. Another user's files in a sticky directory stay.
func (k *Key) Forget(records []*Entry) error { return errs.Unless(fs.ErrPermission, k.forget(records)) }

// Writer describes who left a record, as far as its files still tell.
func (k *Key) Writer(record *Entry) store.Party {
	name := record.Lock
	if name == "" {
		name = record.recordName()
	}
	process, _, _ := staleness.Examine(k.dir, name)
	n, _ := readNote(k.dir, record.noteName())
	return party(record, &process, n)
}

// Abandon is Remove for a writer that leaves its work unfinished. If it cannot leave a
// record it keeps the key, and tries again twice a second.
func (f *Files) Abandon() error {
	left := *f
	left.abandoning = true
	return left.Remove()
}

// recordOwn turns the request's lock file into a record, and reports false if that was gone.
func (f *Files) recordOwn() (found bool, err error) {
	// The directory goes by its path, like the rest of a release.
	dir, err := fsx.OpenDir(f.Path(""))
	if fsx.IsGone(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	k := &Key{tree: f.session.tree, dir: dir, name: f.keyName}
	_, _ = k.List() // This only finds older records to remove.
	found, err = k.record(&f.Entry)
	return found, errors.Join(err, dir.Close())
}
