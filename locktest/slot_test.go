package locktest_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/locktest"
)

func TestNoTwoHoldersHaveOneIndex(t *testing.T) {
	freshDir(t)
	var taken [3]atomic.Bool
	var spies []*spy
	for i := range 60 {
		spies = append(spies, startSpy("Test"+strconv.Itoa(i), func(t testing.TB) {
			slot := locktest.Slot(t, "db", len(taken))
			if taken[slot].Swap(true) {
				t.Fatalf("slot %d has two holders", slot)
			}
			t.Cleanup(func() { taken[slot].Store(false) })
			locktest.Lock(t, "something to wait for")
		}))
	}
	for _, s := range spies {
		s.passed(t)
	}
}

func slotRole(t *testing.T) {
	testproc.Pause(fmt.Sprint("has slot ", locktest.Slot(t, "db", 3)))
}

func TestAKilledHoldersIndexGoesToTheWaiter(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	children := []*testproc.Dialogue{start(t, "Slot", dir), start(t, "Slot", dir), start(t, "Slot", dir)}
	holders := map[string]*testproc.Dialogue{}
	for _, c := range children {
		holders[c.Await("has slot ")] = c
	}
	if holders["0"] == nil || holders["1"] == nil || holders["2"] == nil {
		t.Fatalf("the slots are %v", holders)
	}
	waiter := start(t, "Slot", dir)
	waiter.Await("waiting for")
	holders["1"].Kill()
	if slot := waiter.Await("has slot "); slot != "1" {
		t.Errorf("the waiter has slot %s, want 1", slot)
	}
	waiter.Say("leave")
	finish(t, waiter, 0)
}

func TestSlotsConflictWithTheirKeyAlone(t *testing.T) {
	freshDir(t)
	for _, key := range []string{"db/0", "db.0", "db#0", "slot/0/db", "locktest/slot/0/db"} {
		locktest.Lock(t, key)
	}
	if slot := locktest.Slot(t, "db", 1); slot != 0 {
		t.Errorf("slot %d of 1", slot)
	}
	s := runSpy("TestAll", func(t testing.TB) { locktest.Lock(t, "db", lockdir.SkipIfBusy()) })
	contains(t, s.errors, "busy")
}

func TestABrokenHolderKeepsItsIndexUntilItEnds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	locks, err := lockdir.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	var broken []*testproc.Dialogue
	for range 3 {
		holder := start(t, "Slot", dir)
		holder.Await("has slot ")
		broken = append(broken, holder)
	}
	_, err = locks.Break(t.Context(), "db")
	if err := errors.Join(err, locks.Close()); err != nil {
		t.Fatal(err)
	}
	waiter := start(t, "Slot", dir)
	time.Sleep(2500 * time.Millisecond) // Lease.Slot gives up after two seconds, and this must not.
	broken[1].Kill()
	if slot := waiter.Await("has slot "); slot != "1" {
		t.Errorf("the waiter has slot %s, want 1", slot)
	}
	waiter.Say("leave")
	finish(t, waiter, 0)
}
