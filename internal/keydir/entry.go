package keydir

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// The files of a request, in its key's directory:
//
//	ARRIVAL.OWNER.MODE.lock              it claims or holds: a hard link to the owner record
//	RANK.TURN.ARRIVAL.OWNER.MODE.ticket  it has a place in the queue: empty
//	ARRIVAL.OWNER.note                   its label, and its key if the directory does not spell it
//	ARRIVAL.OWNER.MODE.abandoned         it ended without releasing: its lock file, renamed
//
// A name never belongs to two requests, so removing a dead one's file cannot hit
// a successor.
const (
	lockSuffix   = ".lock"
	ticketSuffix = ".ticket"
	noteSuffix   = ".note"
	recordSuffix = ".abandoned"

	timeDigits = 19 // The width is fixed, so that ls shows the order.
)

// Place is a waiter's position: by rank, and within a rank by turn.
type Place struct {
	Rank int
	Turn store.Arrival
}

// Entry is one request, as the names of its files describe it.
type Entry struct {
	Arrival store.Arrival
	Owner   string
	Mode    store.Mode
	Place   Place // if it has a ticket

	// UnknownMode says that a later release wrote its lock file, in a mode that is
	// read here as exclusive.
	UnknownMode bool

	Lock, Ticket, note string // the names of its files; empty for one that it lacks

	isRecord bool // it stands for a record of abandoned work, and has no other file

	mark marks.Mark // of its lock file

	// What examining it has found.
	process *staleness.Process // it may be alive
	dead    bool
	present bool // its lock file was still there
}

// Same reports whether e and other are the same request.
func (e *Entry) Same(other *Entry) bool { return e.Arrival == other.Arrival && e.Owner == other.Owner }

// ModeOf is for [store.Blockers].
func ModeOf(e *Entry) store.Mode { return e.Mode }

func byRequest(a, b *Entry) int {
	if a.Arrival != b.Arrival {
		return cmp.Compare(a.Arrival, b.Arrival)
	}
	return strings.Compare(a.Owner, b.Owner)
}

// ByPlace orders waiters as the names of their tickets do.
func ByPlace(a, b *Entry) int {
	if a.Place != b.Place {
		return cmp.Or(cmp.Compare(a.Place.Rank, b.Place.Rank), cmp.Compare(a.Place.Turn, b.Place.Turn))
	}
	return byRequest(a, b)
}

func (e *Entry) lockName() string {
	return digits(e.Arrival) + "." + e.Owner + "." + e.Mode.String() + lockSuffix
}

func (e *Entry) ticketName() string {
	return strconv.Itoa(e.Place.Rank) + "." + digits(e.Place.Turn) + "." +
		digits(e.Arrival) + "." + e.Owner + "." + e.Mode.String() + ticketSuffix
}

func (e *Entry) recordName() string {
	return digits(e.Arrival) + "." + e.Owner + "." + e.Mode.String() + recordSuffix
}

func (e *Entry) noteName() string { return digits(e.Arrival) + "." + e.Owner + noteSuffix }

func digits(t store.Arrival) string {
	text := strconv.FormatInt(int64(t), 10)
	return strings.Repeat("0", max(timeDigits-len(text), 0)) + text
}

// parseName reads one file name. Any that it does not accept is a stray.
func parseName(name string) (e Entry, ok bool) {
	dot := max(strings.LastIndexByte(name, '.'), 0)
	rest := name[:dot]
	switch name[dot:] {
	case lockSuffix:
		e.Lock = name
	case recordSuffix:
		e.isRecord = true
	case noteSuffix:
		e.note = name
	case ticketSuffix:
		e.Ticket = name
		e.Place, rest, ok = cutPlace(rest)
		if !ok {
			return Entry{}, false
		}
	default:
		return Entry{}, false
	}
	e.Arrival, rest, ok = cutTime(rest)
	if !ok {
		return Entry{}, false
	}
	e.Owner, rest, _ = strings.Cut(rest, ".")
	mode, known := store.ParseMode(rest)
	e.Mode = mode
	e.UnknownMode = !known && e.Lock != ""
	if e.isRecord && !known {
		return Entry{}, false // Its name could not be spelled again.
	}
	return e, filename.IsOwner(e.Owner)
}

func cutPlace(text string) (p Place, rest string, ok bool) {
	if len(text) < 2 || text[0] < '0' || text[0] > '9' || text[1] != '.' {
		return Place{}, "", false
	}
	turn, rest, ok := cutTime(text[2:])
	return Place{Rank: int(text[0] - '0'), Turn: turn}, rest, ok
}

func cutTime(text string) (t store.Arrival, rest string, ok bool) {
	// From 9e18 on there would be no room for a later one.
	if len(text) <= timeDigits || text[timeDigits] != '.' || text[0] == '9' {
		return 0, "", false
	}
	for _, c := range []byte(text[:timeDigits]) {
		if c < '0' || c > '9' {
			return 0, "", false
		}
		t = 10*t + store.Arrival(c-'0')
	}
	return t, text[timeDigits+1:], true
}
