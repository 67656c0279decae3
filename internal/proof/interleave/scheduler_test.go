//go:build unix

package interleave

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

const (
	// stillAfter is longer than any random pause of the library, and far shorter
	// than the time between its periodic looks.
	stillAfter = 20 * time.Millisecond
	maxSteps   = 100_000
)

// world is one run. Only the scheduler's goroutine touches what can change: the
// others send it functions.
type world struct {
	t          *testing.T
	dir        string
	plan       plan
	random     *rand.Rand
	contenders []*contender
	goroutines sync.Map    // the threads, by the labels of their goroutine
	running    atomic.Bool // the threads make the operations, and not the scheduler
	warming    *contender  // whose store the scheduler is using, before the run
	salts      struct {
		sync.Mutex
		seen []string
	}
	inbox chan func()
	over  chan struct{} // once closed, nobody pauses

	start   time.Time
	steps   int
	last    *thread
	still   bool // nobody could move, and no lease has ended since
	files   map[string]*file
	trace   []string
	counts  map[string]int
	history []*request // the granted

	owners   map[string]*contender // by the names of their records
	markedAt map[string]int        // the step, by the path of each lock file that is marked idle
	finished map[string]bool       // by the same paths
	draws    []draw
	answered int
}

// pause is a goroutine that waits for its turn.
type pause struct {
	op    seam.Op // what it will do next, if that is a file operation
	path  string
	fault error // what the operation is to fail with

	what       string
	do         func()      // for the scheduler to run first
	ready      func() bool // nil for always
	untilStill bool
	standsBy   bool // for the lock file at path

	resume chan struct{}
}

func newWorld(t *testing.T, dir string, seed uint64) *world {
	// Arrivals only rise, across runs too, so this run's clock has to catch up.
	time.Sleep(time.Until(store.Arrive().Time().Truncate(time.Second).Add(time.Minute)))
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), start: time.Now(),
		inbox: make(chan func(), 256), over: make(chan struct{}), files: map[string]*file{}, counts: map[string]int{},
		owners: map[string]*contender{}, markedAt: map[string]int{}, finished: map[string]bool{},
	}
	var err error
	w.dir, err = fsx.Resolve(dir)
	w.must(err)
	w.plan = newPlan(w.random)
	if w.plan.SharedDir {
		w.must(os.Chmod(dir, 0o770))
	}
	for i := range w.plan.Contenders {
		c := &contender{w: w, name: string(rune('A' + i)), ordered: i >= w.plan.Unordered, ignorant: i+1 == w.plan.Ignorant}
		goroutines := 1 + w.random.IntN(w.plan.Goroutines)
		for j := range goroutines {
			t := &thread{contender: c, name: fmt.Sprint(c.name, j), script: w.plan.script(w.random, goroutines)}
			if !w.plan.Lockstep {
				t.stalledUntil = w.random.IntN(w.plan.Spread) // so that the first claims meet at every stage
			}
			c.threads = append(c.threads, t)
		}
		w.contenders = append(w.contenders, c)
	}
	return w
}

func (w *world) threads(yield func(*thread) bool) {
	for _, c := range w.contenders {
		for _, t := range c.threads {
			if !yield(t) {
				return
			}
		}
	}
}

// warm opens the contenders' files before the run, so that its steps go to claims.
func (w *world) warm() {
	for _, c := range w.contenders {
		w.warming = c
		w.must(c.open())
		w.must(c.use(w.t.Context(), "warm"))
		w.adoptRecord(c)
	}
	// Having used the key in peace, each will claim it before it looks.
	for _, c := range w.contenders {
		w.must(c.use(w.t.Context(), "a"))
	}
	w.warming = nil
	w.keepMarksFile()
	w.files[w.marksPath()] = w.newFile(w.contenders[0], w.marksPath())
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) fail(format string, args ...any) { w.t.Errorf(format, args...) }

func (w *world) log(who, what string) {
	w.trace = append(w.trace, fmt.Sprintf("%5d %12s %s %s", w.steps, time.Since(w.start), who, what))
}

// checksWakeUps is false on the portable path, where waiters poll.
func (w *world) checksWakeUps() bool { return w.plan.calm() && staleness.Self().IsSelf() }

// pause returns when it is t's turn, or with false when the run is over.
func (w *world) pause(t *thread, p *pause) (resumed bool) {
	p.resume = make(chan struct{})
	w.send(func() { t.paused = p })
	select {
	case <-p.resume:
		return true
	case <-w.over:
		return false
	}
}

func (w *world) send(do func()) {
	select {
	case w.inbox <- do:
	case <-w.over:
	}
}

// settle returns when every other goroutine has paused or sleeps.
func (w *world) settle() {
	for synctest.Wait(); len(w.inbox) > 0; {
		(<-w.inbox)()
	}
}

// idle lets time pass until somebody wakes, and reports whether anybody did.
func (w *world) idle(limit time.Duration) bool {
	select {
	case do := <-w.inbox:
		do()
		return true
	case <-time.After(limit):
		return false
	}
}

func (w *world) run() {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	restore := seam.Install(w.hooks())
	defer func() { // the dead too may go on now, and close their files
		cancel()
		close(w.over)
		running.Wait()
		synctest.Wait()
		restore()
	}()
	if !w.plan.Cold {
		w.warm()
	}
	w.running.Store(true)
	for _, c := range w.contenders {
		threads := c.threads
		running.Go(func() { c.live(ctx, threads) })
	}
	for !w.t.Failed() && slices.ContainsFunc(w.contenders, func(c *contender) bool { return !c.finished && !c.dead }) {
		if w.steps++; w.steps > maxSteps || time.Since(w.start) > testproc.Patience {
			w.fail("progress: the run does not end")
		}
		time.Sleep(time.Microsecond + upTo(w.random, 20*time.Microsecond))
		w.settle()
		w.advance()
	}
	w.running.Store(false)
	w.counts["step"] = w.steps
	if !w.t.Failed() {
		w.ended()
	}
}
