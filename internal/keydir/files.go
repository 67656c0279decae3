package keydir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

const (
	// LookEvery is how often holders and waiters look without being woken.
	LookEvery = 500 * time.Millisecond

	// MaxRounds bounds how often a request starts again because something went away.
	MaxRounds = 100
)

// Files are the files that one request of this process has made. Until its grant,
// one goroutine at a time uses them. From then on no name changes, though
// [Files.Renote] may add a note, and the methods are safe for concurrent use, but for
// Visit, Renote, Remove and Abandon.
type Files struct {
	// Entry has the names of the files that exist. Its Owner is set by Visit.
	Entry

	root     *Root
	session  *session // nil before the first Visit
	content  note
	keyName  string
	spelled  bool   // keyName spells the key, so no note has to
	lockPath string // absolute, whether or not the file exists

	bell   marks.Bell
	wants  uint64 // the bell's count of them, before the lock file was first made
	linked bool   // the lock file has been made, and may have gone since
	idle   bool   // the lock file's mark is set, or may be
	deaf   bool   // it could not ring, and so believes no mark

	abandoning, recorded bool // see [Files.Abandon]
}

// NewFiles returns the files of req, which are none yet.
func NewFiles(r *Root, req *store.Request) *Files {
	f := &Files{root: r, content: note{key: req.Key, label: req.Label, grace: req.Grace}}
	f.Arrival, f.Mode = req.Arrival, req.Mode
	f.keyName, f.spelled = filename.EncodeKey(req.Key)
	return f
}

// Visit runs work in the key's directory. If work finds that something has been
// deleted or moved, Visit opens it again and repeats work. After any error of work
// the request has no lock file, unless removing that fails too.
func (f *Files) Visit(work func(*Key) error) (err error) {
	for range MaxRounds {
		err = f.visitOnce(work)
		if err == nil {
			return nil
		}
		full := errors.Is(err, fsx.ErrTooManyLinks)
		if !full && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if f.session != nil && (full || !f.session.whole()) {
			_ = f.session.retire() // It cannot close yet, as we are one of its users.
		}
	}
	return err
}

func (f *Files) visitOnce(work func(*Key) error) error {
	if f.session == nil || f.Retired() {
		if err := f.moveToCurrentSession(); err != nil {
			return err
		}
	}
	return f.Peek(func(k *Key) error {
		err := work(k)
		if err == nil {
			return nil
		}
		// The next round may be in another directory, and must leave no claim in this.
		if undo := f.Unlink(k); undo != nil {
			return undo
		}
		return err
	})
}

func (f *Files) moveToCurrentSession() error {
	err := f.Remove()
	f.session = nil
	f.Lock, f.Ticket, f.note = "", "", ""
	f.linked, f.idle, f.deaf = false, false, false
	if !errs.Only(err, store.ErrLost) {
		return err
	}
	s, err := f.root.enter()
	if err != nil {
		return err
	}
	f.session, f.Owner = s, s.self
	dir, name := f.Path(""), f.lockName()
	f.lockPath = f.Path(name)
	f.bell, f.mark = s.marks.Bell(dir, f.keyName), s.marks.Mark(dir, f.keyName, name)
	return nil
}

// Peek runs look in the key's directory, once.
func (f *Files) Peek(look func(*Key) error) error {
	k, err := f.session.borrow(f.keyName)
	if err != nil {
		return err
	}
	if err := look(k); err != nil {
		_ = k.dir.Close() // It is not removed, as its name may be a newer directory's.
		return err
	}
	f.session.giveBack(k)
	return nil
}

// Retired reports whether the files belong to an owner that takes no more requests.
func (f *Files) Retired() bool { return f.session.retired.Load() }

// Path returns the absolute path of a file in the key's directory, or of that
// directory if name is empty.
func (f *Files) Path(name string) string {
	dir := f.session.keys.Join(f.keyName)
	if name == "" {
		return dir
	}
	return dir + string(filepath.Separator) + name
}

// Noticed takes in what a listing shows of the request itself. If a cleaner has
// removed the note, it is written again with the next file.
func (f *Files) Noticed(shown Entry) { f.note = shown.note }

// writeNote writes the note, if one is needed. It comes before the other files and
// goes after them, so whoever sees those finds it whole.
func (f *Files) writeNote(k *Key) error {
	needed := !f.spelled || f.content.label != "" || f.content.grace > 0
	if f.note != "" || !needed {
		return nil
	}
	f.note = f.noteName()
	return errs.Unless(fs.ErrExist, k.dir.Create(f.note, f.content.text()))
}

// Post creates a ticket at the request's Place, unless it is there. It is told if that
// may be ahead of tickets that were there first.
func (f *Files) Post(k *Key, overtakes bool) error {
	if f.Ticket != "" {
		// Somebody has removed the first, as they would if our owner record was gone.
		if err := f.session.recordInPlace(); err != nil {
			return err
		}
	}
	if err := f.writeNote(k); err != nil {
		return err
	}
	f.Ticket = f.ticketName()
	f.session.marks.Promise(f.mark)
	err := errs.Unless(fs.ErrExist, k.dir.Create(f.Ticket, nil))
	f.bell.Want()
	if overtakes {
		f.bell.Ring() // The first waiter, if it has prepared, heeds nothing else.
	}
	return err
}

// InPlace fails with [ErrMoved] if the key's directory or the marks file is no longer
// the one that the others use, or the owner record has gone, without which a waiter looks dead.
func (f *Files) InPlace(k *Key) error {
	if f.session.marks.Outdated() {
		return ErrMoved
	}
	if f.Ticket != "" {
		if err := f.session.recordInPlace(); err != nil {
			return err
		}
	}
	return k.InPlace()
}

// Draw returns the next token.
func (f *Files) Draw() (fence.Token, error) {
	token, err := f.session.counter.Next()
	seam.Drew(f.lockPath, uint64(token))
	return token, err
}

// FenceInPlace fails with [ErrMoved] if the fence file has been replaced, since the
// others then draw from another.
func (f *Files) FenceInPlace() error { return inPlace(f.session.counter.InPlace()) }

// ShowLife lets others see, through [Key.LastHeard], that this process is not frozen.
func (f *Files) ShowLife() {
	_ = f.session.owners.Touch(f.Owner) // At worst a waiter loses its turn.
}

// Random returns a duration from 0 up to limit.
func (f *Files) Random(limit time.Duration) time.Duration {
	return time.Duration(f.session.intN(int64(limit)))
}

// Inheritable returns a new descriptor of the owner record.
func (f *Files) Inheritable() (*os.File, error) { return f.session.owner.Inheritable() }

// HandTo names the heir of the owner record.
func (f *Files) HandTo(pid int) error { return f.session.owner.HandTo(pid) }
