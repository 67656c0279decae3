package keydir

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// Key is a key's open directory. One goroutine at a time uses it.
type Key struct {
	Last Use // for the claims to set and read

	tree    *tree
	session *session // nil if it was opened only to look
	dir     *fsx.Dir
	name    string
	id      fsx.FileID

	// alive has the owners that were found alive since the last listing, so that an
	// owner with many entries is examined once.
	alive   map[string]*staleness.Process
	hasty   bool
	records []*Entry // those of the last listing
}

// Use describes a store's last claim on a key.
type Use struct {
	Quiet bool // it met no blocker and no waiter
	// These are of the last grant that made a lock file.
	At    time.Time
	Mode  store.Mode
	Label string
}

// Path returns the directory's path.
func (k *Key) Path() string { return k.dir.Path() }

// List reads the directory. Its holders include idle lock files; see [Files.Active].
func (k *Key) List() (Listing, error) {
	clear(k.alive)
	k.hasty = false
	names, err := k.dir.List()
	l := parseListing(names)
	k.records = l.records
	for _, e := range l.Holders {
		e.mark = k.tree.table().Mark(k.Path(), k.name, e.Lock)
	}
	if len(l.Waiters) > 0 {
		first := l.Waiters[0] // It may be a holder that has got halfway through its release.
		first.mark = k.tree.table().Mark(k.Path(), k.name, first.lockName())
	}
	return l, err
}

// Hasten spares the probes, until the next listing, of owners that were found alive before
// and whose exit has not been heard of. That is for a waiter, whom the exit will wake. A
// try must not call a key busy even a moment after its holder's death.
func (k *Key) Hasten() { k.hasty = true }

func (k *Key) listActive() (Listing, error) {
	l, err := k.List()
	return l.active(k.tree.marks, AnyMode), err
}

// InPlace fails with [ErrMoved] if the directory is no longer at its path.
func (k *Key) InPlace() error { return inPlace(fsx.Names(k.Path(), k.id)) }

// Changed returns when a file was last added or removed.
func (k *Key) Changed() (time.Time, error) {
	info, err := k.dir.Stat(".")
	return info.Modified, err
}

// ErrVanished means that a lock file has gone since the listing. A live claim may
// link it again, so it takes a new listing to say who is there.
var ErrVanished = errors.New("a lock file has gone since the listing")

// Blockers applies the conflict rule to the living: it returns enough of ahead to
// keep out a request in mode, or nil. It removes the dead that it meets, and passes
// over them even if it cannot.
//
// An owner that cannot be examined counts as alive. The error then says why, and
// comes with the blockers. Only [ErrVanished] comes without.
func (k *Key) Blockers(mode store.Mode, ahead []*Entry) ([]*Entry, error) {
	var doubt error
	for {
		found := store.Blockers(mode, ahead, ModeOf)
		for _, e := range found {
			verdict, err := k.examine(e)
			switch {
			case verdict == vanished:
				return nil, ErrVanished
			case verdict == dead:
				_ = k.removeDead(e) // In a sticky directory it may be another user's.
			case doubt == nil:
				doubt = err
			}
		}
		if !slices.ContainsFunc(found, isDead) {
			return found, doubt
		}
		ahead = slices.DeleteFunc(slices.Clone(ahead), isDead)
	}
}

func isDead(e *Entry) bool { return e.dead }

// FirstLiving returns the index of the first of waiters that is not dead, or -1. It
// removes the dead before it.
func (k *Key) FirstLiving(waiters []*Entry) int {
	for i, e := range waiters {
		if k.lives(e) {
			return i
		}
		_ = k.removeDead(e) // In a sticky directory it may be another user's.
	}
	return -1
}

// RemoveTicket removes another request's ticket, if it is there.
func (k *Key) RemoveTicket(e *Entry) error {
	return errs.Unless(fs.ErrNotExist, k.dir.Remove(e.Ticket))
}

// LastHeard returns when e's owner last called [Files.ShowLife], or else began. It is
// the zero time if that cannot be read.
func (k *Key) LastHeard(e *Entry) time.Time {
	info, err := k.tree.owners.Stat(e.Owner)
	if err != nil {
		return time.Time{}
	}
	return info.Modified
}

type verdict int

const (
	alive    verdict = iota // or it could not be examined
	dead                    // certainly
	vanished                // see ErrVanished
)

// examine judges an entry, and remembers the verdict in it.
func (k *Key) examine(e *Entry) (verdict, error) {
	if e.process == nil && !e.dead {
		e.process = k.alive[e.Owner]
		if e.process == nil && k.hasty {
			e.process = k.session.recall(e.Owner)
		}
	}
	switch {
	case e.dead:
		return dead, nil
	case e.process != nil:
		return alive, nil
	}
	process, verdict, err := k.probe(e)
	switch verdict {
	case dead:
		e.dead = true
	case alive:
		e.process = &process
		e.present = e.Owner != k.tree.self // The probe has opened it.
		if k.alive == nil {
			k.alive = map[string]*staleness.Process{}
		}
		k.alive[e.Owner] = e.process
		if k.hasty {
			k.session.remember(e.Owner, e.process)
		}
	}
	return verdict, err
}

// probe asks package staleness about an entry's owner.
func (k *Key) probe(e *Entry) (staleness.Process, verdict, error) {
	owners := k.tree.owners
	switch {
	case e.Owner == k.tree.self:
		return staleness.Self(), alive, nil
	case e.Lock != "":
		// A holder is judged through its lock file, since a cleaner may have taken the record.
		process, isDead, err := staleness.ExamineLink(k.dir, e.Lock, owners, e.Owner)
		if errors.Is(err, fs.ErrNotExist) {
			return process, vanished, nil
		}
		if isDead {
			return process, dead, nil
		}
		return process, alive, err
	case owners == nil:
		return staleness.Process{}, dead, nil
	}
	// Without a record, a waiter counts as dead. No grant rests on that, and a live
	// one posts its ticket again.
	process, isDead, err := staleness.Examine(owners, e.Owner)
	if isDead || errors.Is(err, fs.ErrNotExist) {
		return process, dead, nil
	}
	return process, alive, err
}

// lives reports whether e is neither known to be dead, nor gone.
func (k *Key) lives(e *Entry) bool {
	verdict, _ := k.examine(e)
	return verdict == alive && k.Present(e)
}

// Present reports whether e's lock file, if it has one, was still there after its mark
// was read. A mark is cleared when its file has been removed, so without this check an
// idle file that has just gone would pass for a holder.
func (k *Key) Present(e *Entry) bool {
	if e.Lock != "" && !e.present {
		_, err := k.dir.Stat(e.Lock)
		e.present = !fsx.IsGone(err)
	}
	return e.Lock == "" || e.present
}

// living returns the entries that are not known to be dead or gone. It reuses entries.
func (k *Key) living(entries []*Entry) []*Entry {
	return slices.DeleteFunc(entries, func(e *Entry) bool { return !k.lives(e) })
}

func (k *Key) removeDead(e *Entry) error { return k.remove(e, k.diedWriting(e)) }

// remove removes an entry's files, and leaves a record in their place if it is told to. If
// it cannot leave one, the files stay. The lock file goes first, since waiters wake when
// the ticket does.
func (k *Key) remove(e *Entry, leaveRecord bool) error {
	note := e.note
	if leaveRecord {
		recorded, err := k.record(e)
		if err != nil {
			return err
		}
		if recorded || !isGone(k.dir.Join(e.recordName())) {
			note = "" // It has the writer's label.
		}
	}
	for _, name := range []string{e.Lock, e.Ticket, note} {
		if name == "" {
			continue
		}
		if err := errs.Unless(fs.ErrNotExist, k.dir.Remove(name)); err != nil {
			return err
		}
	}
	if e.Lock != "" {
		k.tree.marks.Clear(e.mark) // Its word is free for others now.
	}
	k.tree.marks.Wake(e.mark)
	return nil
}
