package keydir

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/store"
)

const someOwner = "abcdefghijklmnopqrstuvw234"

func files(e *Entry) [3]string { return [3]string{e.Lock, e.Ticket, e.note} }

func TestEntryNamesAreThoseOfFormat1(t *testing.T) {
	e := Entry{Place: Place{2, 7}, Arrival: 1798875000000000001, Owner: someOwner, Mode: store.Slots(3)}
	for got, want := range map[string]string{
		e.lockName():   "1798875000000000001." + someOwner + ".slots-3.lock",
		e.ticketName(): "2.0000000000000000007.1798875000000000001." + someOwner + ".slots-3.ticket",
		e.noteName():   "1798875000000000001." + someOwner + ".note",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStrayNamesAreIgnoredAndUnknownModesAreExclusive(t *testing.T) {
	const at = "1798875000000000001."
	for _, name := range []string{
		"", ".", ".DS_Store", ".lock", "x.lock", "0..ticket", at + "lock", at + someOwner + ".shared.lock~",
		at + someOwner + ".shared.lease", at[1:] + someOwner + ".shared.lock", "9" + at[1:] + someOwner + ".shared.lock",
		"-" + at[1:] + someOwner + ".shared.lock", at + someOwner[1:] + ".shared.lock", at + someOwner + ".shared.ticket",
		"10." + at + at + someOwner + ".shared.ticket",
	} {
		if _, ok := parseName(name); ok {
			t.Errorf("%q is taken for an entry", name)
		}
	}
	for _, mode := range []string{"intent", "slots-0", "slots--1", "slots", "shared.v2", "Shared", ""} {
		if e, ok := parseName(at + someOwner + "." + mode + lockSuffix); !ok || e.Mode != store.Exclusive {
			t.Errorf("mode %q is read as %v, %v", mode, e.Mode, ok)
		}
	}
}

func TestAListingMeansTheSameInAnyOrder(t *testing.T) {
	entry := func(arrival store.Arrival, rank int, turn store.Arrival) *Entry {
		return &Entry{Place: Place{rank, turn}, Arrival: arrival, Owner: someOwner, Mode: store.Shared}
	}
	queued, direct, leaving := entry(1, 0, 1), entry(2, 0, 0), entry(3, 0, 0)
	third, second, first := entry(4, 1, 4), entry(5, 0, 10), entry(6, 0, 9)
	names := []string{
		queued.lockName(), queued.ticketName(), queued.noteName(), direct.lockName(), leaving.noteName(),
		first.ticketName(), second.ticketName(), second.noteName(), third.ticketName(), ".DS_Store",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		l := parseListing(names)
		if !slices.EqualFunc(l.Holders, []*Entry{queued, direct}, (*Entry).Same) ||
			!slices.EqualFunc(l.Waiters, []*Entry{first, second, third}, (*Entry).Same) ||
			!slices.EqualFunc(l.others, []*Entry{leaving}, (*Entry).Same) {
			t.Fatalf("misread: %q", names)
		}
		got := l.Take(queued)
		if files(&got) != [3]string{queued.lockName(), queued.ticketName(), queued.noteName()} ||
			got.Mode != store.Shared || got.Place != queued.Place || len(l.Holders) != 1 {
			t.Fatalf("took %+v from %q", got, names)
		}
	}
}

func FuzzEntryRoundTrip(f *testing.F) {
	f.Add(uint64(1798875000000000001), uint64(0), uint8(9), "shared")
	f.Add(uint64(9e18-1), uint64(9e18-1), uint8(0), "slots-2147483647")
	f.Fuzz(func(t *testing.T, arrival, turn uint64, rank uint8, mode string) {
		e := Entry{Place: Place{int(rank % 10), store.Arrival(turn % 9e18)}, Arrival: store.Arrival(arrival % 9e18), Owner: someOwner}
		e.Mode, _ = store.ParseMode(mode)
		e.Lock, e.Ticket, e.note = e.lockName(), e.ticketName(), e.noteName()
		if l := parseListing([]string{e.note, e.Ticket, e.Lock}); len(l.Holders) != 1 || *l.Holders[0] != e {
			t.Fatalf("%+v is not read back", e)
		}
	})
}

func FuzzListing(f *testing.F) {
	e := Entry{Arrival: 5, Owner: someOwner, Mode: store.Upgradable}
	f.Add(e.lockName() + "/" + e.ticketName() + "/" + e.noteName() + "/.DS_Store")
	f.Add(e.ticketName() + "/1" + e.ticketName()[1:])
	f.Fuzz(func(t *testing.T, joined string) {
		names := strings.Split(joined, "/")
		l := parseListing(names)
		all := slices.Concat(l.Holders, l.Waiters, l.others)
		for i, e := range all {
			if !filename.IsOwner(e.Owner) || e.Arrival < 0 || e.Place.Turn < 0 || slices.ContainsFunc(all[:i], e.Same) {
				t.Fatalf("bad entry %+v", e)
			}
			for _, file := range files(e) {
				if file != "" && (!slices.Contains(names, file) || !strings.Contains(file, fmt.Sprintf("%019d.%s.", e.Arrival, e.Owner))) {
					t.Fatalf("%q is not a file of %+v", file, e)
				}
			}
		}
		// Whatever else is there, no lock file may be overlooked.
		for _, name := range names {
			if e, ok := parseName(name); ok && e.Lock != "" && !slices.ContainsFunc(l.Holders, e.Same) {
				t.Fatalf("%q is no holder", name)
			}
		}
		if !slices.IsSortedFunc(l.Holders, byRequest) || !slices.IsSortedFunc(l.Waiters, ByPlace) {
			t.Fatal("out of order")
		}
	})
}

func TestTheLargestNoteIsReadWhole(t *testing.T) {
	n := note{key: strings.Repeat("\xff", store.MaxKey), label: strings.Repeat("\x00", store.MaxLabel), grace: math.MaxInt64}
	if size := len(n.text()) + len(brokenLine); size > maxNote {
		t.Errorf("it has %d bytes, and %d are read", size, maxNote)
	}
}

func FuzzNote(f *testing.F) {
	f.Add("key", "label", uint(9))
	f.Add("a\"\nlabel \"forged", "\xff\u2028", uint(30))
	f.Fuzz(func(t *testing.T, key, label string, cut uint) {
		parseNote(key) // any text at all
		n := note{key: key, label: label}
		text := string(n.text())
		if got := parseNote(text); got != n {
			t.Fatalf("%#v is read as %#v", n, got)
		}
		// A note cut short gives a field whole or not at all.
		got := parseNote(text[:cut%uint(len(text))])
		if got.key != "" && got.key != key || got.label != "" && got.label != label {
			t.Fatalf("a part of %#v is read as %#v", n, got)
		}
	})
}
