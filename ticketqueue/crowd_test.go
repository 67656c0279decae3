package ticketqueue_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

// Every event is lost, and the clock is the bubble's.
func TestAWaiterFarBackLooksRarelyYetSeesItsTurnBeforeItIsPassed(t *testing.T) {
	dir := t.TempDir()
	var listings atomic.Int64
	defer seam.Install(seam.Hooks{
		Watch: func(string, chan<- struct{}) func() { return func() {} },
		Listed: func(_ string, names []string) []string {
			listings.Add(1)
			return names
		},
	})()
	synctest.Test(t, func(t *testing.T) {
		s, claims := openStore(t, dir), make([]store.Claim, 200)
		for i := range claims {
			claim, err := s.Ask(t.Context(), store.Request{Key: "k"})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = claim.Release() })
			claims[i] = claim
		}
		ahead, last := claims[:len(claims)-1], claims[len(claims)-1]
		granted := make(chan error)
		go func() { granted <- last.Wait(t.Context()) }()
		synctest.Wait()
		listings.Store(0)
		time.Sleep(9 * time.Second)
		if n := listings.Load(); n > 4 {
			t.Errorf("it listed the queue %d times in nine seconds", n)
		}
		for _, claim := range ahead {
			if err := claim.Release(); err != nil {
				t.Error(err)
			}
		}
		due := time.Now()
		if err := <-granted; err != nil || time.Since(due) >= time.Second {
			t.Errorf("%v after its turn came: %v", time.Since(due), err)
		}
	})
}
