package ticketqueue_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

// ask leaves a request in a store of its own. Nobody waits on it, so unless it is
// granted at once it stands still like a frozen process.
func ask(t *testing.T, dir string, mode store.Mode) store.Claim {
	t.Helper()
	claim, err := openStore(t, dir).Ask(t.Context(), store.Request{Key: "k", Mode: mode})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = claim.Release() })
	return claim
}

func openStore(t *testing.T, dir string) *ticketqueue.Store {
	t.Helper()
	s, err := ticketqueue.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// getsWithin reports false if the time ran out. Any other error fails the test.
func getsWithin(t *testing.T, s store.Store, mode store.Mode, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	claim, err := store.Acquire(ctx, s, store.Request{Key: "k", Mode: mode})
	if errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	if err == nil {
		err = claim.Release()
	}
	if err != nil {
		t.Error(err)
	}
	return true
}

func TestRequestsThatGiveUpSoonPassAFrozenWaiterBetweenThem(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	holder := ask(t, dir, store.Exclusive)
	ask(t, dir, store.Exclusive)
	if err := holder.Release(); err != nil {
		t.Fatal(err)
	}
	s := openStore(t, dir)
	testproc.Eventually(t, "one gets the free key", func() bool { return getsWithin(t, s, store.Exclusive, 200*time.Millisecond) })
}

func TestAWaiterThatKeepsBeingWokenPassesAFrozenOne(t *testing.T) {
	t.Parallel()
	dir, two := t.TempDir(), store.Slots(2)
	ask(t, dir, two) // it has no ticket, so waiters watch the whole directory
	leaver := ask(t, dir, two)
	ask(t, dir, two)
	if err := leaver.Release(); err != nil {
		t.Fatal(err)
	}
	patient, granted := openStore(t, dir), make(chan bool, 1)
	go func() { granted <- getsWithin(t, patient, two, testproc.Patience) }()
	churn := openStore(t, dir)
	for len(granted) == 0 {
		getsWithin(t, churn, two, 100*time.Millisecond)
	}
	if !<-granted {
		t.Fatal("the free slot was never granted")
	}
}

func TestAnUpgradeIsNotBusyForAClaimThatWillWithdraw(t *testing.T) {
	for mode, passes := range map[string]bool{"exclusive": true, "slots-2": true, "shared": false, "future": false} {
		dir := t.TempDir()
		s := openStore(t, dir)
		base, err := store.Acquire(t.Context(), s, store.Request{Key: "k", Mode: store.Upgradable})
		if err != nil {
			t.Fatal(err)
		}
		// Another lock file of the same owner stands for a live rival between its steps 1 and 2.
		locks, _ := filepath.Glob(filepath.Join(dir, "keys", "k", "*.lock"))
		owner := strings.Split(filepath.Base(locks[0]), ".")[1]
		rival := filepath.Join(dir, "keys", "k", "0000000000000000001."+owner+"."+mode+".lock")
		if err := os.WriteFile(rival, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		up, err := store.Acquire(t.Context(), s, store.Request{Key: "k", Mode: store.Upgrade, Base: base, Try: true})
		if err == nil {
			err = up.Release()
		}
		if passes && err != nil || !passes && !errors.Is(err, store.ErrBusy) {
			t.Errorf("beside a lock file in the mode %s: %v", mode, err)
		}
		if err := base.Release(); err != nil {
			t.Fatal(err)
		}
	}
}
