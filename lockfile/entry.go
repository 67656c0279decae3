package lockfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// The files of a request, in its key's directory:
//
//	ARRIVAL.OWNER.MODE.lock              it claims or holds: a hard link to the owner record
//	RANK.TURN.ARRIVAL.OWNER.MODE.ticket  it has a place in the queue: empty
//	ARRIVAL.OWNER.note                   its label, and its key if the directory does not spell it
//
// A name never belongs to two requests, so removing a dead one's file cannot hit
// a successor.
const (
	lockSuffix   = ".lock"
	ticketSuffix = ".ticket"
	noteSuffix   = ".note"

	timeDigits = 19 // a fixed width, so that ls shows the order
)

// Place is a waiter's position: by rank, and within a rank by turn.
type Place struct {
	Rank int
	Turn store.Arrival
}

// Entry is one request, as a listing of its key's directory shows it.
type Entry struct {
	Place Place // if it has a ticket

	arrival store.Arrival
	owner   string
	mode    store.Mode
	odd     bool // its lock file has a mode that we do not know, and read as exclusive

	lock, ticket, note string // the names of the files that it has

	process *staleness.Process // set once it has been found alive
	dead    bool
}

// Same reports whether e and other are the same request.
func (e *Entry) Same(other *Entry) bool { return e.arrival == other.arrival && e.owner == other.owner }

func (e *Entry) files() [3]string { return [3]string{e.lock, e.ticket, e.note} }

// yieldsToUpgradable reports whether e's lock file, beside that of an upgradable
// holder, can only be a claim that will see that and withdraw.
func (e *Entry) yieldsToUpgradable() bool {
	return !e.odd && e.mode != store.Shared && e.mode != store.Upgrade
}

func modeOf(e *Entry) store.Mode { return e.mode }

func byRequest(a, b *Entry) int {
	if a.arrival != b.arrival {
		return cmp.Compare(a.arrival, b.arrival)
	}
	return strings.Compare(a.owner, b.owner)
}

func byPlace(a, b *Entry) int {
	if a.Place != b.Place {
		return cmp.Or(cmp.Compare(a.Place.Rank, b.Place.Rank), cmp.Compare(a.Place.Turn, b.Place.Turn))
	}
	return byRequest(a, b)
}

func digits(t store.Arrival) (text [timeDigits]byte) {
	for i := range text {
		text[timeDigits-1-i], t = byte('0'+t%10), t/10
	}
	return text
}

func (e *Entry) lockName() string {
	arrival := digits(e.arrival)
	return string(arrival[:]) + "." + e.owner + "." + e.mode.String() + lockSuffix
}

func (e *Entry) ticketName() string {
	turn, arrival := digits(e.Place.Turn), digits(e.arrival)
	return strconv.Itoa(e.Place.Rank) + "." + string(turn[:]) + "." +
		string(arrival[:]) + "." + e.owner + "." + e.mode.String() + ticketSuffix
}

func (e *Entry) noteName() string {
	arrival := digits(e.arrival)
	return string(arrival[:]) + "." + e.owner + noteSuffix
}

// parseName reads one file name. Any that it does not accept is a stray.
func parseName(name string) (e Entry, ok bool) {
	dot := max(strings.LastIndexByte(name, '.'), 0)
	rest := name[:dot]
	switch name[dot:] {
	case lockSuffix:
		e.lock = name
	case noteSuffix:
		e.note = name
	case ticketSuffix:
		if len(rest) < 2 || rest[0] < '0' || rest[0] > '9' || rest[1] != '.' {
			return Entry{}, false
		}
		e.ticket, e.Place.Rank = name, int(rest[0]-'0')
		if e.Place.Turn, rest, ok = cutTime(rest[2:]); !ok {
			return Entry{}, false
		}
	default:
		return Entry{}, false
	}
	if e.arrival, rest, ok = cutTime(rest); !ok {
		return Entry{}, false
	}
	e.owner, rest, _ = strings.Cut(rest, ".")
	e.mode, ok = store.ParseMode(rest)
	e.odd = !ok && e.lock != ""
	return e, staleness.IsOwnerName(e.owner)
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

// listing is a key's whole state.
type listing struct {
	holders []*Entry // those with a lock file, by arrival
	waiters []*Entry // those with a ticket and no lock file, by place
	others  []*Entry // those with only a note
}

func parseListing(names []string) (l listing) {
	parsed := make([]Entry, 0, len(names))
	files := make([]*Entry, 0, len(names))
	for _, name := range names {
		if e, ok := parseName(name); ok {
			parsed = append(parsed, e)
			files = append(files, &parsed[len(parsed)-1])
		}
	}
	slices.SortFunc(files, byRequest)
	for len(files) > 0 {
		e := files[0]
		for files = files[1:]; len(files) > 0 && e.Same(files[0]); files = files[1:] {
			e.merge(files[0])
		}
		switch {
		case e.lock != "":
			l.holders = append(l.holders, e)
		case e.ticket != "":
			l.waiters = append(l.waiters, e)
		default:
			l.others = append(l.others, e)
		}
	}
	slices.SortFunc(l.waiters, byPlace)
	return l
}

// merge adds another file of the same request.
func (e *Entry) merge(file *Entry) {
	switch {
	case file.lock != "":
		e.lock, e.mode, e.odd = file.lock, file.mode, file.odd
	case file.ticket != "":
		e.ticket, e.Place = file.ticket, file.Place
		if e.lock == "" {
			e.mode = file.mode
		}
	default:
		e.note = file.note
	}
}

// take removes the request me from l. It returns a zero entry if it is not there.
func (l *listing) take(me *Entry) Entry {
	for _, part := range []*[]*Entry{&l.holders, &l.waiters, &l.others} {
		if i := slices.IndexFunc(*part, me.Same); i >= 0 {
			found := *(*part)[i]
			*part = slices.Delete(*part, i, i+1)
			return found
		}
	}
	return Entry{}
}

// note is what a file name has no room for.
type note struct{ key, label string }

// maxNote allows for every byte being escaped.
const maxNote = 4*(store.MaxKey+store.MaxLabel) + 32

func (n note) text() []byte { return fmt.Appendf(nil, "key %q\nlabel %q\n", n.key, n.label) }

// parseNote returns what it can read: a note only describes.
func parseNote(text string) (n note) {
	for line := range strings.Lines(text) {
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		value, _ = strconv.Unquote(value)
		switch field {
		case "key":
			n.key = value
		case "label":
			n.label = value
		}
	}
	return n
}
