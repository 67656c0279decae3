package deadlock

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// patience is how long a request waits before anything is done for it.
const patience = time.Second

// Board is where the processes that share some locks publish their waits.
type Board interface {
	// Exchange shows text in place of what it showed before, and returns what the others
	// show. It may miss any of that, or return some twice.
	Exchange(text []byte) (others [][]byte)
	// Close takes the text down.
	Close()
}

// Locks is where a request waits.
type Locks struct {
	// ID is equal for those whose waits are to be examined together without a board.
	ID    any
	Store store.Store
	// NewBoard is nil if no other process is to be heard from.
	NewBoard func() Board
}

// Waiter is a request that is under something, and waits without a limit. Its functions
// are called from another goroutine, and may be for a moment after its watch has stopped.
type Waiter struct {
	Describe func() Wait
	Fail     func(Cycle)
}

// Watch fails w if it becomes the victim of a cycle before stop is called.
func Watch(locks Locks, w *Waiter) (stop func()) {
	joined := make(chan *detector, 1)
	timer := time.AfterFunc(patience, func() { joined <- join(locks, w) })
	return func() {
		if early := timer.Stop(); !early {
			d := <-joined
			d.leave(w)
		}
	}
}

// detectors has one for each ID with a waiter. Its mutex also guards their waiters.
var detectors = struct {
	sync.Mutex
	byID map[any]*detector
}{byID: map[any]*detector{}}

// detector is one goroutine that serves all the waiters on some locks.
type detector struct {
	locks   Locks
	waiters map[*Waiter]bool
	stop    context.CancelFunc
	done    chan struct{}

	// The rest belongs to the goroutine.
	board     Board // may be nil
	round     int   // rises at each look that follows the sight of a cycle with an own wait
	sightings map[ID]sighting
}

func join(locks Locks, w *Waiter) *detector {
	detectors.Lock()
	defer detectors.Unlock()
	d := detectors.byID[locks.ID]
	if d == nil {
		ctx, stop := context.WithCancel(context.Background())
		d = &detector{locks: locks, waiters: map[*Waiter]bool{}, stop: stop, done: make(chan struct{})}
		detectors.byID[locks.ID] = d
		go d.run(ctx)
	}
	d.waiters[w] = true
	return d
}

// leave ends the detector with its last waiter, so that nothing is left behind.
func (d *detector) leave(w *Waiter) {
	detectors.Lock()
	delete(d.waiters, w)
	last := len(d.waiters) == 0
	if last {
		delete(detectors.byID, d.locks.ID)
	}
	detectors.Unlock()
	if last {
		d.stop()
		<-d.done
	}
}

func (d *detector) run(ctx context.Context) {
	defer close(d.done)
	if d.locks.NewBoard != nil {
		d.board = d.locks.NewBoard()
		defer d.board.Close()
	}
	for {
		began := time.Now()
		others := d.look(ctx)
		// Each process reads the notices of all, so in a crowd they look less often, and
		// together still use a small part of a core.
		const least, perPair, most = 500 * time.Millisecond, 200 * time.Microsecond, 30 * time.Second
		pause := least + time.Duration(others*others)*perPair + 10*time.Since(began)
		if _, err := wake.Sleep(ctx, nil, min(pause, most)); err != nil {
			return
		}
	}
}

// look publishes the own waits, and fails those that are victims. It returns how many
// others have published.
func (d *detector) look(ctx context.Context) (others int) {
	if len(d.sightings) > 0 {
		d.round++
	}
	own, waits := d.describe()
	rounds := map[ID]int{}
	for id := range own {
		rounds[id] = d.round
	}
	var notices [][]byte
	if d.board != nil {
		notices = d.board.Exchange(formatNotice(waits, d.round))
	}
	for _, text := range notices {
		theirs, round := parseNotice(text)
		for _, w := range theirs {
			if _, twice := rounds[idOf(w.Party)]; !twice {
				waits, rounds[idOf(w.Party)] = append(waits, w), round
			}
		}
	}

	earlier := d.sightings
	d.sightings = map[ID]sighting{}
	for _, c := range Find(waits, d.statusFor(ctx, waits)) {
		if !slices.ContainsFunc(c, func(l Link) bool { return own[idOf(l.Party)] != nil }) {
			continue
		}
		victim, now := idOf(c[0].Party), sight(c, rounds)
		first := earlier[victim]
		if !first.sameCycle(now) {
			first = now
		}
		d.sightings[victim] = first
		if w := own[victim]; w != nil && first.confirmedBy(now) {
			w.Fail(c)
		}
	}
	return len(notices)
}

// describe returns the own waits, oldest first, so that the same waits make the same notice.
func (d *detector) describe() (own map[ID]*Waiter, waits []Wait) {
	detectors.Lock()
	waiters := slices.Collect(maps.Keys(d.waiters))
	detectors.Unlock()
	own = map[ID]*Waiter{}
	for _, waiter := range waiters {
		w := waiter.Describe()
		waits, own[idOf(w.Party)] = append(waits, w), waiter
	}
	slices.SortFunc(waits, func(a, b Wait) int { return byAge(a.Party, b.Party) })
	return own, waits
}

// statusFor returns the status of the awaited keys that some wait may be under. A key whose
// status cannot be read is left out, and so blocks nobody.
func (d *detector) statusFor(ctx context.Context, waits []Wait) map[string]store.Status {
	awaited, held, runs := map[string]bool{}, map[string]bool{}, false
	for _, w := range waits {
		awaited[w.Key] = true
		runs = runs || len(w.Runs) > 0
		for _, h := range w.Under {
			held[h.Key] = true
		}
	}
	status := map[string]store.Status{}
	for key := range awaited {
		if !held[key] && !runs {
			continue
		}
		if st, err := d.locks.Store.Status(ctx, key); err == nil {
			status[key] = st
		}
	}
	return status
}

// sighting is the waits of a cycle, each with the round of the notice that told of it.
//
// One sighting proves nothing: a notice can outlast a wait, for long if its process is
// frozen. But all who see themselves in a cycle count their rounds up. A wait that is still
// in a later round was there all along, so then they were all there at once.
type sighting map[ID]int

func sight(c Cycle, rounds map[ID]int) sighting {
	s := sighting{}
	for _, l := range c {
		s[idOf(l.Party)] = rounds[idOf(l.Party)]
	}
	return s
}

func (s sighting) sameCycle(other sighting) bool {
	return maps.EqualFunc(s, other, func(int, int) bool { return true })
}

func (s sighting) confirmedBy(later sighting) bool {
	return maps.EqualFunc(s, later, func(first, now int) bool { return now > first })
}
