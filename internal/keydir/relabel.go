package keydir

import (
	"errors"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/store"
)

// Renote replaces a holder's note with one that has the given label and time of the grant,
// which may be zero. Calls must overlap neither each other nor Remove.
func (f *Files) Renote(label string, granted time.Time) error {
	if err := f.Audit(); err != nil {
		return err
	}
	n := f.content
	n.label, n.granted = label, granted
	// The draft has the name of another request's note, so that it is swept after a crash.
	draft := (&Entry{Arrival: store.Arrive(), Owner: f.Owner}).noteName()
	name := f.noteName()
	return f.Peek(func(k *Key) error {
		if err := k.dir.Create(draft, n.text()); err != nil {
			return err
		}
		if err := fsx.Rename(k.dir.Join(draft), k.dir.Join(name)); err != nil {
			return errors.Join(err, k.dir.Remove(draft))
		}
		if f.note == "" {
			f.note = name
		}
		return nil
	})
}

// ShowGranted lets others see when the holder was granted, at the cost of a few stores
// to memory. Another file may soon take that place, so a long hold needs Renote too.
func (f *Files) ShowGranted(at time.Time) { f.session.marks.SetTime(f.mark, at.UnixNano()) }

// granted returns when the holder e was granted: at its arrival, unless it says otherwise.
func (k *Key) granted(e *Entry, n note) time.Time {
	nanos := max(int64(e.Arrival), k.tree.marks.Time(e.mark))
	if !n.granted.IsZero() {
		nanos = max(nanos, n.granted.UnixNano())
	}
	return time.Unix(0, nanos)
}
