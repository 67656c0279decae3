package lockdir_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// actor takes some free keys, each under the last, and then makes one request that may wait.
type actor struct {
	locker  int
	holds   []step
	asks    step          // its key is empty if the actor only holds
	upgrade bool          // it upgrades its last lease instead, if it can
	limit   time.Duration // of the wait, or zero
	stays   time.Duration // for how long it keeps its keys afterwards
}

type step struct {
	key  string
	mode lockdir.Option
}

func randomActors(seed uint64) []actor {
	random := rand.New(rand.NewPCG(seed, 0))
	readers := []lockdir.Option{lockdir.Shared(), lockdir.Shared(), lockdir.Shared(), lockdir.Upgradable(), lockdir.Exclusive()}
	slots := []lockdir.Option{lockdir.Slots(2), lockdir.Slots(2), lockdir.Slots(2), lockdir.Slots(3), lockdir.Exclusive()}
	randomStep := func() step {
		modes := map[string][]lockdir.Option{"mutex": {lockdir.Exclusive()}, "r1": readers, "r2": readers, "pool": slots}
		key := []string{"mutex", "r1", "r2", "pool"}[random.IntN(4)]
		return step{key, modes[key][random.IntN(len(modes[key]))]}
	}
	actors := make([]actor, 3+random.IntN(5))
	for i := range actors {
		a := &actors[i]
		a.locker, a.upgrade = random.IntN(2), random.IntN(2) == 0
		a.stays = time.Duration(random.IntN(3)) * 7 * time.Second
		// With a key of its own, every actor is under something.
		a.holds = []step{{fmt.Sprint("own", i), lockdir.Exclusive()}, randomStep(), randomStep()}
		if random.IntN(8) > 0 {
			a.asks = randomStep()
		}
		if random.IntN(8) == 0 {
			a.limit = 20 * time.Second
		}
	}
	return actors
}

// play returns when each actor failed in a cycle, and who still waited after ten minutes.
// The actors in limits wait that long at most.
func play(t *testing.T, actors []actor, limits map[int]time.Duration) (victims map[int]time.Time, hung []int) {
	synctest.Test(t, func(t *testing.T) {
		memory := &store.Memory{}
		lockers := []*lockdir.Locker{lockdir.New(memory), lockdir.New(memory)}
		var mu sync.Mutex
		var all sync.WaitGroup
		victims = map[int]time.Time{}
		for i, a := range actors {
			locks, ctx := lockers[a.locker], context.Background()
			var leases []*lockdir.Lease
			for _, s := range a.holds {
				if lease, err := locks.Acquire(ctx, s.key, s.mode, lockdir.SkipIfBusy()); err == nil {
					ctx, leases = lease.Context(), append(leases, lease)
				}
			}
			patience := lockdir.Wait()
			if a.limit > 0 {
				patience = lockdir.WaitAtMost(a.limit)
			} else if limit, limited := limits[i]; limited {
				patience = lockdir.WaitAtMost(limit)
			}
			mu.Lock()
			hung = append(hung, i)
			mu.Unlock()
			all.Go(func() {
				time.Sleep(time.Duration(i+1) * 301 * time.Millisecond)
				var lease *lockdir.Lease
				var err error
				if last := leases[len(leases)-1]; a.upgrade && last.Mode() == lockdir.ModeUpgradable {
					lease, err = last.Upgrade(ctx, patience)
				} else if a.asks.key != "" {
					lease, err = locks.Acquire(ctx, a.asks.key, a.asks.mode, patience)
				}
				mu.Lock()
				hung = slices.DeleteFunc(hung, func(other int) bool { return other == i })
				if e, ok := errors.AsType[*lockdir.Error](err); ok && errors.Is(err, lockdir.ErrDeadlock) && e.Waited > 0 {
					victims[i] = time.Now()
				}
				mu.Unlock()
				if lease != nil {
					leases = append(leases, lease)
				}
				time.Sleep(a.stays)
				for _, lease := range slices.Backward(leases) {
					if err := lease.Release(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		time.Sleep(10 * time.Minute)
		mu.Lock()
		stillWaiting := slices.Clone(hung)
		mu.Unlock()
		for _, locks := range lockers {
			must(t, locks.Close())
		}
		all.Wait()
		hung = stillWaiting
	})
	return victims, hung
}

// The judge is the Locker itself with the detection out of play: a wait of an hour is in no
// cycle, so whoever still waits after ten minutes is truly stuck.
func TestEveryRealCycleHasOneVictimAndNobodyElseIsAccused(t *testing.T) {
	t.Parallel()
	const seeds = 1000
	deadlocks := 0
	for seed := range uint64(seeds) {
		actors := randomActors(seed)
		victims, hung := play(t, actors, nil)
		if len(hung) > 0 {
			t.Fatalf("seed %d: the actors %v wait for ever, after the victims %v", seed, hung, victims)
		}
		for victim, failedAt := range victims {
			limits := map[int]time.Duration{}
			for i := range actors {
				limits[i] = time.Hour
				if at, failed := victims[i]; failed && i != victim && !at.After(failedAt) {
					limits[i] = time.Minute
				}
			}
			if _, stuck := play(t, actors, limits); !slices.Contains(stuck, victim) {
				t.Fatalf("seed %d: actor %d is accused, but is granted in the end; the victims are %v", seed, victim, victims)
			}
		}
		deadlocks += min(len(victims), 1)
	}
	if deadlocks < seeds/10 || deadlocks > seeds*9/10 {
		t.Errorf("%d of %d plays had a deadlock, so one side is hardly tested", deadlocks, seeds)
	}
}
