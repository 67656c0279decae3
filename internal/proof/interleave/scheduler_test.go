//go:build unix

package interleave

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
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
	goroutines sync.Map // the contenders, by the number of their goroutine
	inbox      chan func()
	over       chan struct{} // once closed, nobody pauses

	start   time.Time
	steps   int
	last    *contender
	still   bool // nobody could move, and no lease has ended since
	files   map[string]*file
	trace   []string
	counts  map[string]int
	history []*request // the granted

	answered int
	auditing bool // the last to move is in an audit
}

// pause is a goroutine that waits for its turn.
type pause struct {
	by   *contender // nil for an audit
	op   seam.Op    // what it will do next, if that is a file operation
	path string

	what       string
	do         func()      // for the scheduler to run first
	ready      func() bool // nil for always
	untilStill bool

	resume chan struct{}
}

func newWorld(t *testing.T, dir string, seed uint64) *world {
	// Arrivals only rise, across runs too, so this run's clock has to catch up.
	time.Sleep(time.Until(store.Arrive().Time().Truncate(time.Second).Add(time.Minute)))
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), start: time.Now(),
		inbox: make(chan func(), 256), over: make(chan struct{}), files: map[string]*file{}, counts: map[string]int{},
	}
	var err error
	w.dir, err = fsx.Resolve(dir)
	w.must(err)
	w.plan = newPlan(w.random)
	if w.plan.SharedDir {
		w.must(os.Chmod(dir, 0o770))
	}
	for i := range w.plan.Contenders {
		c := &contender{w: w, name: string(rune('A' + i)), ordered: i >= w.plan.Unordered, script: w.plan.script(w.random)}
		if !w.plan.Lockstep {
			c.stalledUntil = w.random.IntN(40) // so that the first claims meet at every stage
		}
		w.contenders = append(w.contenders, c)
	}
	if !w.plan.Cold {
		w.warm()
	}
	return w
}

// warm opens the contenders' files before the run, so that its steps go to claims.
func (w *world) warm() {
	for _, c := range w.contenders {
		w.must(c.open())
		w.must(c.use(w.t.Context(), "warm"))
		w.adoptRecord(c)
	}
	// Having used the key in peace, each will claim it before it looks.
	for _, c := range w.contenders {
		w.must(c.use(w.t.Context(), "a"))
	}
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) fail(format string, args ...any) { w.t.Errorf(format, args...) }

func (w *world) log(c *contender, what string) {
	w.trace = append(w.trace, fmt.Sprintf("%5d %12s %s %s", w.steps, time.Since(w.start), c.name, what))
}

// checksWakeUps is false on the portable path, where waiters poll.
func (w *world) checksWakeUps() bool { return w.plan.calm() && staleness.Self().IsSelf() }

func (w *world) pause(p *pause) {
	p.resume = make(chan struct{})
	w.send(func() {
		if p.by != nil {
			p.by.paused = p
		} else {
			w.auditor(p.path).audit = p
		}
	})
	select {
	case <-p.resume:
	case <-w.over:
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
	for _, c := range w.contenders {
		running.Go(func() {
			w.goroutines.Store(goroutine(), c)
			c.live(ctx)
		})
	}
	for !w.t.Failed() && slices.ContainsFunc(w.contenders, func(c *contender) bool { return !c.finished && !c.dead }) {
		if w.steps++; w.steps > maxSteps || time.Since(w.start) > testproc.Patience {
			w.fail("progress: the run does not end")
		}
		time.Sleep(time.Microsecond + upTo(w.random, 20*time.Microsecond))
		w.settle()
		w.advance()
	}
	w.counts["step"] = w.steps
	if !w.t.Failed() {
		w.ended()
	}
}
