package deadlock

import (
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/store"
)

func TestANoticeIsReadWholeOrNotAtAll(t *testing.T) {
	p := store.Party{PID: 7, Program: "a b", Label: "\"x\"\nround 1\n", Mode: store.Slots(3), Since: time.Unix(0, 42), Rank: 1}
	want := []Wait{
		{Key: "\xff\n", Party: p, Queued: true, Under: []Hold{{"k", p}, {" ", p}}},
		{Key: "k", Party: p, Runs: Runs{"1:2:3", "4:5:6"}},
	}
	text := formatNotice(want, 12)
	if got, round := parseNotice(text); !reflect.DeepEqual(got, want) || round != 12 {
		t.Errorf("got %+v in round %d from:\n%s", got, round, text)
	}
	for n := range len(text) {
		if got, _ := parseNotice(text[:n]); got != nil {
			t.Fatalf("got %+v from:\n%s", got, text[:n])
		}
	}
}

// rival is a board with one other process's notice, whose round rises unless it is frozen.
type rival struct {
	wait   Wait
	frozen atomic.Bool
	round  int
}

func (r *rival) Exchange([]byte) [][]byte {
	if !r.frozen.Load() {
		r.round++
	}
	return [][]byte{formatNotice([]Wait{r.wait}, r.round)}
}

func (r *rival) Close() {}

func TestAStaleNoticeOrABrokenLeaseAccusesNobody(t *testing.T) {
	for _, doubt := range []string{"stale", "broken"} {
		synctest.Test(t, func(t *testing.T) {
			memory := &store.Memory{}
			request := func(key string) store.Request { return store.Request{Key: key, Arrival: store.Arrive()} }
			grant := func(req store.Request) {
				if _, err := memory.Ask(t.Context(), req); err != nil {
					t.Fatal(err)
				}
			}
			a, b, forB, forA := request("a"), request("b"), request("b"), request("a")
			board := &rival{wait: Wait{Key: "b", Party: forB.Party(), Under: []Hold{{"a", a.Party()}}}}
			grant(b)
			if doubt == "stale" {
				grant(a)
				board.frozen.Store(true)
			}
			var failed atomic.Bool
			stop := Watch(Locks{ID: memory, Store: memory, NewBoard: func() Board { return board }}, &Waiter{
				Describe: func() Wait { return Wait{Key: "a", Party: forA.Party(), Under: []Hold{{"b", b.Party()}}} },
				Fail:     func(Cycle) { failed.Store(true) },
			})
			defer stop()
			time.Sleep(time.Minute)
			if failed.Load() {
				t.Fatalf("it failed because of what was %s", doubt)
			}

			grant(a)
			board.frozen.Store(false)
			time.Sleep(2 * time.Second)
			if !failed.Load() {
				t.Errorf("it does not fail when nothing is %s any more", doubt)
			}
		})
	}
}
