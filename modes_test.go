package lockdir_test

import (
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/lockdir/lockdir"
)

func TestTheModeValuesAreThoseOfLeasesPartiesAndErrors(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		for _, c := range []struct {
			option lockdir.Option
			mode   lockdir.Mode
			name   string
		}{
			{lockdir.Exclusive(), lockdir.ModeExclusive, "exclusive"},
			{lockdir.Shared(), lockdir.ModeShared, "shared"},
			{lockdir.Upgradable(), lockdir.ModeUpgradable, "upgradable"},
			{lockdir.Slots(2), lockdir.ModeSlots(2), "slots-2"},
			{lockdir.Slots(3), lockdir.ModeSlots(3), "slots-3"},
		} {
			lease := hold(t, locks, "k", c.option)
			shown := status(t, locks, "k").Holders[0].Mode
			must(t, lease.Release())
			writer := hold(t, locks, "k")
			refused := details(t, refusal(locks.Acquire(t.Context(), "k", c.option, lockdir.SkipIfBusy()))).Mode
			must(t, writer.Release())
			if lease.Mode() != c.mode || shown != c.mode || refused != c.mode || c.mode.String() != c.name {
				t.Errorf("%s: the value is %v, the lease has %v, the status %v and the error %v", c.name, c.mode, lease.Mode(), shown, refused)
			}
		}
		upgrade, err := hold(t, locks, "k", lockdir.Upgradable()).Upgrade(t.Context())
		must(t, err)
		if upgrade.Mode() != lockdir.ModeUpgrade || lockdir.ModeUpgrade.String() != "upgrade" {
			t.Errorf("an upgrade has the mode %v, and the value is %v", upgrade.Mode(), lockdir.ModeUpgrade)
		}
	})
}

// There are more waiters in each Locker than slots, so some wait in memory first.
func TestAPoolOfManySlotsServesSeveralLockersInOrder(t *testing.T) {
	t.Parallel()
	slots, waiters := 17, 60
	if runtime.GOOS == "windows" {
		waiters = 6 // Wine runs out of descriptors
	}
	dir, pool := t.TempDir(), lockdir.Slots(slots)
	lockers := []*lockdir.Locker{open(t, dir), open(t, dir)}
	var holders []*lockdir.Lease
	for i := range slots {
		holders = append(holders, hold(t, lockers[i%2], "k", pool))
	}
	var line []*waiter
	for i := range waiters {
		line = append(line, queue(t, lockers[i%5%2], "k", pool, lockdir.Label(strconv.Itoa(i))))
	}
	for i, next := range line {
		must(t, holders[i].Release())
		holders = append(holders, next.granted())
		if j := slices.IndexFunc(line[i+1:], (*waiter).hasReturned); j >= 0 {
			t.Fatalf("waiter %d has returned in the turn of waiter %d", i+1+j, i)
		}
	}
}
