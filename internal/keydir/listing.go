package keydir

import (
	"slices"

	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/store"
)

// Listing is a key's whole state, as one read of its directory showed it. That is no
// snapshot: it has every file that existed throughout the read, and may lack any other.
type Listing struct {
	Holders []*Entry // those with a lock file, by arrival
	Waiters []*Entry // those with a ticket and no lock file, by place
	others  []*Entry // those with only a note

	// Finishing says that a request was left out which has finished, and still has files.
	Finishing bool
	records   []*Entry // of abandoned work, by arrival
}

func parseListing(names []string) (l Listing) {
	parsed := make([]Entry, 0, len(names))
	for _, name := range names {
		if file, ok := parseName(name); ok {
			parsed = append(parsed, file)
		}
	}
	files := make([]*Entry, 0, len(parsed))
	for i := range parsed {
		if parsed[i].isRecord {
			l.records = append(l.records, &parsed[i])
		} else {
			files = append(files, &parsed[i])
		}
	}
	slices.SortFunc(l.records, byRequest)
	// Sorting brings the files of one request together.
	slices.SortFunc(files, byRequest)
	for i, file := range files {
		if i+1 < len(files) && file.Same(files[i+1]) {
			files[i+1].merge(file)
		} else {
			l.add(file)
		}
	}
	slices.SortFunc(l.Waiters, ByPlace)
	return l
}

func (l *Listing) add(e *Entry) {
	switch {
	case e.Lock != "":
		l.Holders = append(l.Holders, e)
	case e.Ticket != "":
		l.Waiters = append(l.Waiters, e)
	case !slices.ContainsFunc(l.records, e.Same): // A record keeps its note.
		l.others = append(l.others, e)
	}
}

// merge adds other files of the same request. The lock file's mode counts before
// the ticket's.
func (e *Entry) merge(other *Entry) {
	if other.Ticket != "" {
		e.Ticket, e.Place = other.Ticket, other.Place
		if e.Lock == "" {
			e.Mode = other.Mode
		}
	}
	if other.Lock != "" {
		e.Lock, e.Mode, e.UnknownMode = other.Lock, other.Mode, other.UnknownMode
	}
	if other.note != "" {
		e.note = other.note
	}
}

// Take removes a request from l, and returns what l showed of it: a zero entry if
// nothing.
func (l *Listing) Take(request *Entry) Entry {
	for _, part := range []*[]*Entry{&l.Holders, &l.Waiters, &l.others} {
		if i := slices.IndexFunc(*part, request.Same); i >= 0 {
			found := *(*part)[i]
			*part = slices.Delete(*part, i, i+1)
			return found
		}
	}
	return Entry{}
}

// active returns l as it is with the marks read now, and leaves l itself alone. A
// request that has finished is left out. So is one whose lock file is idle, unless it has
// a ticket: then it is a waiter.
//
// It reads the marks only of lock files whose mode matters.
func (l Listing) active(table *marks.Table, matters func(store.Mode) bool) Listing {
	active := l
	if len(l.Waiters) > 0 && table.Finished(l.Waiters[0].mark) {
		active.Waiters, active.Finishing = l.Waiters[1:], true
	}
	for i, e := range slices.Backward(l.Holders) {
		if !matters(e.Mode) {
			continue
		}
		finished := table.Finished(e.mark)
		if !finished && !table.IsSet(e.mark) {
			continue
		}
		if len(active.Holders) == len(l.Holders) {
			active.Holders = slices.Clone(l.Holders)
		}
		active.Holders = slices.Delete(active.Holders, i, i+1)
		active.Finishing = active.Finishing || finished
		if !finished && e.Ticket != "" {
			// The waiter lacks the lock file's name, so that nobody removes that file on the
			// weaker evidence by which waiters are found dead.
			waiter := &Entry{Arrival: e.Arrival, Owner: e.Owner, Mode: e.Mode, Place: e.Place, Ticket: e.Ticket, note: e.note, mark: e.mark}
			at, _ := slices.BinarySearchFunc(active.Waiters, waiter, ByPlace)
			active.Waiters = slices.Insert(slices.Clone(active.Waiters), at, waiter)
		}
	}
	return active
}

// AnyMode is for [Files.Active].
func AnyMode(store.Mode) bool { return true }
