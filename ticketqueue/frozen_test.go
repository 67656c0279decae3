package ticketqueue_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

// inBubble runs test on the clock of package synctest, so that it times no real work.
// No events arrive, and what the library changes gets its time from that clock.
func inBubble(t *testing.T, test func(t *testing.T, dir string)) {
	dir := t.TempDir()
	var mu sync.Mutex
	changed := map[string]time.Time{}
	defer seam.Install(seam.Hooks{
		Watch: func(string, chan<- struct{}) func() { return func() {} },
		Before: func(op seam.Op, path string) error {
			mu.Lock()
			defer mu.Unlock()
			switch op {
			case seam.Create, seam.Link, seam.Remove, seam.Write:
				changed[path], changed[filepath.Dir(path)] = time.Now(), time.Now()
			case seam.Stat:
				if at, ok := changed[path]; ok {
					_ = os.Chtimes(path, at, at) // It may be gone.
				}
			}
			return nil
		},
	})()
	synctest.Test(t, func(t *testing.T) { test(t, dir) })
}

// freeze leaves a free key with waiters that stand still: so many in each of so many stores.
func freeze(t *testing.T, dir string, mode store.Mode, stores, each int) (release func()) {
	holder := ask(t, dir, store.Exclusive)
	for range stores {
		s := openStore(t, dir)
		for range each {
			claim, err := s.Ask(t.Context(), store.Request{Key: "k", Mode: mode})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = claim.Release() })
		}
	}
	return func() {
		if err := holder.Release(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFrozenWaitersCostASecondForOneAndTwoForMany(t *testing.T) {
	const slack = 100 * time.Millisecond
	for name, c := range map[string]struct {
		mode         store.Mode
		stores, each int
		want         time.Duration
	}{
		"one":               {store.Exclusive, 1, 1, time.Second},
		"fifteen processes": {store.Exclusive, 15, 1, 2 * time.Second},
		"twelve slots":      {store.Slots(12), 1, 12, 2 * time.Second},
	} {
		for _, try := range []bool{false, true} {
			inBubble(t, func(t *testing.T, dir string) {
				freeze(t, dir, c.mode, c.stores, c.each)()
				began := time.Now()
				claim, err := store.Acquire(t.Context(), openStore(t, dir), store.Request{Key: "k", Try: try})
				if err == nil {
					err = claim.Release()
				}
				if took := time.Since(began); err != nil || took < c.want || took > c.want+slack {
					t.Errorf("%s, try %t: %v after %v, want a grant after %v", name, try, err, took, c.want)
				}
			})
		}
	}
}

func TestLiveWaitersKeepTheirOrderBehindManyFrozenOnes(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		const live = 4
		release, served := freeze(t, dir, store.Exclusive, 15, 1), make(chan int, live)
		for i := range live {
			claim := ask(t, dir, store.Exclusive)
			go func() {
				// Those behind look first, and so are the first to pass the frozen.
				time.Sleep(time.Duration(live-i) * 50 * time.Millisecond)
				if err := claim.Wait(t.Context()); err != nil {
					t.Error(err)
				}
				served <- i
				_ = claim.Release()
			}()
		}
		release()
		for want := range live {
			if got := <-served; got != want {
				t.Errorf("waiter %d is served in place %d", got, want)
			}
		}
		synctest.Wait()
	})
}
