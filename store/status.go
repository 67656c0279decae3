package store

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Party is one holder or waiter.
type Party struct {
	PID     int    // 0 if its record cannot be read
	Program string // the program's name, without arguments
	Label   string
	Mode    Mode
	Since   time.Time // when it asked: exactly its request's Arrival, by which a Locker knows it
	Granted time.Time // when it got the key, to within some milliseconds; zero for a waiter
	Rank    int       // a waiter's class in the queue; lower is served first

	// Foreign says that PID belongs to another PID namespace, such as a
	// container, and may name an unrelated process here.
	Foreign bool
	// Orphaned says that process PID has ended, and that a child to which it
	// handed the lease keeps it.
	Orphaned bool
	// ChildPID is that child, if it is known and still runs.
	ChildPID int
}

var thisProcess = sync.OnceValue(func() Party {
	p := Party{PID: os.Getpid()}
	if len(os.Args) > 0 {
		p.Program = filepath.Base(os.Args[0])
	}
	return p
})

// Party describes r as a request of this process.
func (r *Request) Party() Party {
	p := thisProcess()
	p.Label, p.Mode, p.Since, p.Rank = r.Label, r.Mode, r.Arrival.Time(), r.Rank
	return p
}

// String describes p in one line that is safe to print on a terminal, such as
//
//	pid 4211 (backup, "nightly", exclusive, 2m3s)
func (p Party) String() string {
	var facts []string
	if p.Program != "" {
		quoted := strconv.Quote(p.Program)
		facts = append(facts, quoted[1:len(quoted)-1])
	}
	if p.Label != "" {
		facts = append(facts, strconv.Quote(p.Label))
	}
	// A holder's age is that of its hold, so that one who only queued does not look stuck.
	age := max(time.Since(cmp.Or(p.Granted, p.Since)), 0)
	if age >= time.Second {
		age = age.Round(time.Second)
	}
	facts = append(facts, p.Mode.String(), age.Round(time.Millisecond).String())
	if p.Foreign {
		facts = append(facts, "in another PID namespace")
	}
	if p.Orphaned {
		facts = append(facts, "exited, but its child still runs")
		if p.ChildPID != 0 {
			facts = append(facts, "child pid "+strconv.Itoa(p.ChildPID))
		}
	}
	if p.PID == 0 {
		return fmt.Sprintf("an unknown process (%s)", strings.Join(facts, ", "))
	}
	return fmt.Sprintf("pid %d (%s)", p.PID, strings.Join(facts, ", "))
}

// Status is who holds a key and who waits for it.
//
// An upgrade is the first waiter until the readers have left. From then on it
// is the one holder, in place of the Upgradable request that it rests on.
type Status struct {
	Holders []Party // in order of arrival
	Waiters []Party // in the order in which they will be served
}

// NewStatus makes a Status of a key's holders, among which it expects an
// upgrade whether that is granted or not, and its waiters in order. It keeps
// both slices. A holder without a time of its grant is taken not to have waited.
func NewStatus(holders, waiters []Party) Status {
	slices.SortStableFunc(holders, func(a, b Party) int { return a.Since.Compare(b.Since) })
	for i := range holders {
		if holders[i].Granted.IsZero() {
			holders[i].Granted = holders[i].Since
		}
	}
	in := func(m Mode) func(Party) bool { return func(p Party) bool { return p.Mode == m } }
	switch i := slices.IndexFunc(holders, in(Upgrade)); {
	case i < 0:
	case slices.ContainsFunc(holders, in(Shared)):
		holders[i].Granted = time.Time{}
		waiters = slices.Insert(waiters, 0, holders[i])
		holders = slices.Delete(holders, i, i+1)
	default:
		holders = slices.DeleteFunc(holders, in(Upgradable))
	}
	return Status{Holders: holders, Waiters: waiters}
}

// Idle reports whether nobody holds or waits.
func (s Status) Idle() bool { return len(s.Holders)+len(s.Waiters) == 0 }

// Equal reports whether s and other list the same parties in the same order.
func (s Status) Equal(other Status) bool {
	return slices.Equal(s.Holders, other.Holders) && slices.Equal(s.Waiters, other.Waiters)
}

// String describes s in one line that is safe to print on a terminal. It names
// the first few parties, and counts the rest.
func (s Status) String() string {
	switch {
	case s.Idle():
		return "free"
	case len(s.Waiters) == 0:
		return "held by " + name(s.Holders)
	case len(s.Holders) == 0:
		return "awaited by " + name(s.Waiters)
	}
	return "held by " + name(s.Holders) + "; awaited by " + name(s.Waiters)
}

func name(parties []Party) string {
	const most = 3
	var names []string
	for _, p := range parties[:min(len(parties), most)] {
		names = append(names, p.String())
	}
	if len(parties) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(parties)-most)
	}
	return strings.Join(names, ", ")
}

// BusyError is an [ErrBusy] that says whom the try met, which a later look at
// the status could miss.
type BusyError struct {
	InTheWay Status
}

func (e *BusyError) Error() string { return ErrBusy.Error() + ": " + e.InTheWay.String() }

// Unwrap returns [ErrBusy].
func (e *BusyError) Unwrap() error { return ErrBusy }
