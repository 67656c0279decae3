package lockdir_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

var (
	firstSeed = flag.Uint64("model.seed", 1, "the first seed of TestLockersAgreeWithTheModel")
	seeds     = flag.Uint64("model.seeds", 2, "how many seeds TestLockersAgreeWithTheModel runs")
)

func TestLockersAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	orders := map[string]lockdir.LockerOption{"arrival": nil, "writers first": lockdir.WritersFirst(), "none": lockdir.Unordered()}
	for order, opt := range orders {
		for reach, n := range map[string]int{"memory": 0, "one Locker": 1, "three Lockers": 3} {
			if n == 0 && order == "none" {
				continue // the memory store is always fair
			}
			t.Run(reach+"/"+order, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				var lockers []*lockdir.Locker
				for range n {
					lockers = append(lockers, open(t, dir, opt))
				}
				if n == 0 {
					lockers = append(lockers, lockdir.InMemory(opt))
				}
				for i := range *seeds {
					walk(t, *firstSeed+i, order, lockers)
				}
			})
		}
	}
}

// walker makes random moves, one at a time, on real Lockers and on the model.
type walker struct {
	model
	t       *testing.T
	random  *rand.Rand
	lockers []*lockdir.Locker
	kinds   []string // that this walk asks for
	lastID  int
	newest  lockdir.Token
	returns chan *wish
	calls   sync.WaitGroup
	all     []*wish
	moves   []string
}

func walk(t *testing.T, seed uint64, order string, lockers []*lockdir.Locker) {
	moves := 150
	if runtime.GOOS == "windows" {
		moves = 40 // Wine runs out of descriptors
	}
	w := &walker{model: model{order: order}, t: t, random: rand.New(rand.NewPCG(seed, 0)), lockers: lockers, returns: make(chan *wish, moves)}
	defer w.finish(seed)
	for i := range moves {
		// Stretches of few kinds reach states that an even mix rarely does.
		if i%30 == 0 {
			w.kinds = pick(w, [][]string{
				{"exclusive", "shared", "upgradable", "slots"},
				{"exclusive", "shared", "shared", "upgradable"},
				{"shared", "upgradable"},
				{"slots", "slots", "slots", "slots", "exclusive"},
			})
		}
		w.move()
		w.settle(nil)
		w.compareStatus()
	}
}

func (w *walker) finish(seed uint64) {
	if w.t.Failed() {
		w.t.Logf("run it again with -model.seed=%d -model.seeds=1; the moves were:\n%s", seed, strings.Join(w.moves, "\n"))
	}
	for _, x := range w.all {
		x.cancel()
	}
	w.calls.Wait()
	for _, x := range w.all {
		if x.lease != nil {
			must(w.t, x.lease.Release())
		}
	}
	wantKeys(w.t, w.lockers[0])
}

func pick[T any](w *walker, from []T) T { return from[w.random.IntN(len(from))] }

func (w *walker) note(verb string, x *wish) { w.moves = append(w.moves, verb+" "+x.String()) }

func (w *walker) move() {
	holders := w.those(func(x *wish) bool { return x.holds })
	waiters := w.those(func(x *wish) bool { return !x.holds })
	bases := w.those(func(x *wish) bool { return x.holds && x.kind == "upgradable" && w.upgradeOf(x) == nil })
	switch roll := w.random.IntN(20); {
	case roll < 4 && bases != nil:
		base := pick(w, bases)
		w.ask(&wish{locker: base.locker, key: base.key, label: base.label, kind: "upgrade", base: base})
	case roll < 7 && roll >= 4 && waiters != nil:
		x := pick(w, waiters)
		w.note("cancel", x)
		x.cancel()
		w.fails(x, context.Canceled)
	case (roll >= 15 || len(w.wishes) > 10) && holders != nil:
		w.release(pick(w, holders))
	default:
		x := &wish{locker: w.random.IntN(len(w.lockers)), key: pick(w, []string{"a", "a", "a", "b"}), kind: pick(w, w.kinds)}
		if x.kind == "slots" {
			x.n = pick(w, []int{1, 2, 3, 3, 3, 4})
		}
		// A label's length tells whose it is. The first Locker's may be empty.
		x.label = strings.Repeat(pick(w, []string{"x", "x", "y"}), 2*x.locker+w.random.IntN(2))
		w.ask(x)
	}
}

func (w *walker) ask(x *wish) {
	w.lastID++
	x.id, x.floor = w.lastID, w.newest
	w.wishes, w.all = append(w.wishes, x), append(w.all, x)
	waiting := make(chan struct{})
	started := sync.OnceFunc(func() { close(waiting) })
	opts := []lockdir.Option{
		map[string]lockdir.Option{"shared": lockdir.Shared(), "upgradable": lockdir.Upgradable(), "slots": lockdir.Slots(x.n)}[x.kind],
		lockdir.Label(x.label), lockdir.OnWait(func(lockdir.Status) { started() }),
	}
	// Without a queue, a waiter's passing claim may rightly make a try busy.
	racy := w.order == "none" && w.admits(x) && len(w.those(func(o *wish) bool { return !o.holds })) > 1
	limit := pick(w, []time.Duration{0, time.Microsecond})
	gives := w.random.IntN(4) == 0 && !racy
	if gives {
		opts = append(opts, lockdir.WaitAtMost(limit))
		w.note(fmt.Sprint("ask for at most ", limit), x)
	} else {
		w.note("ask", x)
	}
	var ctx context.Context
	ctx, x.cancel = context.WithCancel(w.t.Context())
	w.calls.Go(func() {
		if x.base != nil {
			x.lease, x.err = x.base.lease.Upgrade(ctx, opts...)
		} else {
			x.lease, x.err = w.lockers[x.locker].Acquire(ctx, x.key, opts...)
		}
		w.returns <- x
	})
	switch {
	case w.admits(x):
	case gives:
		w.fails(x, lockdir.ErrBusy)
	default:
		if early := w.next(waiting); early != nil {
			w.t.Fatalf("%v returned with the error %v, but the model has it wait", early, early.err)
		}
	}
}

func (w *walker) release(x *wish) {
	w.note("release", x)
	must(w.t, x.lease.Release())
	w.remove(x)
	gone := []*wish{x}
	upgrade := w.upgradeOf(x)
	if upgrade != nil && upgrade.holds {
		w.remove(upgrade)
		gone, upgrade = append(gone, upgrade), nil
	}
	// Whoever these kept out gets a newer token.
	for _, o := range w.those(func(o *wish) bool { return !o.holds && o.key == x.key }) {
		for _, g := range gone {
			o.floor = max(o.floor, g.lease.Token())
		}
	}
	if upgrade != nil {
		w.fails(upgrade, lockdir.ErrUpgrade)
	}
}

// next returns the next request to return, or nil if stop is closed first.
func (w *walker) next(stop <-chan struct{}) *wish {
	select {
	case x := <-w.returns:
		return x
	case <-stop:
	case <-time.After(testproc.Patience):
		w.t.Fatalf("nothing happens, and the model grants %v", w.due())
	}
	return nil
}

// fails takes x out of the model, and expects its error.
func (w *walker) fails(x *wish, want error) {
	w.remove(x)
	w.settle(x)
	if !errors.Is(x.err, want) {
		w.t.Fatalf("%v returned with the error %v, but the model says %v", x, x.err, want)
	}
}

// settle returns when leaving, if any, has returned and the model grants no more.
func (w *walker) settle(leaving *wish) {
	for leaving != nil || w.due() != nil {
		switch x := w.next(nil); {
		case x == leaving:
			leaving = nil
		case x.err != nil || !w.admits(x):
			w.t.Fatalf("%v returned with the error %v, but the model grants %v", x, x.err, w.due())
		case x.lease.Token() <= x.floor:
			w.t.Fatalf("%v has the token %d, want one above %d", x, x.lease.Token(), x.floor)
		default:
			w.note("  granted", x)
			x.holds, w.newest = true, max(w.newest, x.lease.Token())
		}
	}
}

func (w *walker) compareStatus() {
	locker := w.random.IntN(len(w.lockers))
	if w.order == "none" {
		return // a waiter's passing claim shows as a holder
	}
	own := func(parties []lockdir.Party) (texts []string) {
		for _, p := range parties {
			if len(p.Label)/2 == locker {
				texts = append(texts, p.Mode.String()+" "+p.Label)
			}
		}
		return texts
	}
	st := status(w.t, w.lockers[locker], "a")
	holders, waiters := w.view(locker, "a")
	if !slices.Equal(slices.Sorted(slices.Values(own(st.Holders))), holders) || !slices.Equal(own(st.Waiters), waiters) {
		w.t.Fatalf("Locker %d shows its holders %q and waiters %q, but the model has %q and %q",
			locker, own(st.Holders), own(st.Waiters), holders, waiters)
	}
}
