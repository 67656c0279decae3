package steps

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

var (
	all  = flag.Bool("steps.all", false, "run every fault at every step")
	seed = flag.Uint64("steps.seed", 1, "which share of the cases to run")
)

// share is how many cases there are for each that runs by default.
const share = 100

func TestMain(m *testing.M) {
	testproc.Main()
	leak.Main(m)
}

// fault is what happens to the victim at one step.
type fault struct {
	name    string
	stopped func(*trial) // what the rivals do while it stands there
	errno   syscall.Errno
	lasting bool // every later operation fails too
}

func (f fault) freezes() bool { return strings.HasPrefix(f.name, "freeze") }

const crash = "crash"

// An error on the marks file stands for a fault on its mapping.
var faults = []fault{
	{name: crash, stopped: (*trial).crash},
	{name: "freeze", stopped: (*trial).freeze},
	{name: "freeze and break", stopped: (*trial).freezeAndBreak},
	{name: "marks emptied", stopped: (*trial).emptyMarks},
	{name: "marks deleted", stopped: (*trial).deleteMarks},
	{name: "EIO", errno: syscall.EIO},
	{name: "ENOSPC", errno: syscall.ENOSPC},
	{name: "EACCES", errno: syscall.EACCES},
	{name: "EMFILE", errno: syscall.EMFILE},
	{name: "lasting EIO", errno: syscall.EIO, lasting: true},
}

func TestPromisesHoldWithAFaultAtEveryStep(t *testing.T) {
	remains := remainsOfTheDead(t)
	var cases atomic.Int64
	var running sync.WaitGroup // not t.Parallel, which allows too few for tests that often wait
	for store, unordered := range map[string]bool{"ticketqueue": false, "lockfile": true} {
		for _, s := range slices.Concat(scenarios, idleScenarios, recordScenarios) {
			running.Go(func() {
				t.Run(store+"/"+s.name, func(t *testing.T) {
					cases.Add(playAll(&stage{T: t, scenario: s, unordered: unordered, remains: remains}))
				})
			})
		}
	}
	running.Wait()
	t.Logf("%d faults struck", cases.Load())
}

// playAll learns the scenario's steps from a run without a fault, and then strikes
// at them. It returns how many faults struck.
func playAll(s *stage) (struck int64) {
	steps := s.learn()
	first, last := claimIn(steps)
	name := fnv.New64()
	name.Write([]byte(s.Name()))
	random := rand.New(rand.NewPCG(*seed, name.Sum64()))
	for k := 1; k <= len(steps); k++ {
		for _, f := range faults {
			// The proof rests on the order of a claim's few steps, so those always run,
			// or a fifth of them with -short.
			vital := first <= k && k <= last && f.freezes() && (!testing.Short() || random.IntN(5) == 0)
			// A waiter that polls may take fewer steps this time.
			if (*all || vital || random.IntN(share) == 0) && s.play(f, k).struck {
				struck++
			}
		}
	}
	return struck
}

// learn returns the steps of a run without a fault. Now and then two lock files get the
// same word of the marks file, and the run takes a slower way, so it tries a few.
func (s *stage) learn() (steps []testproc.Step) {
	for range 5 {
		steps = s.play(fault{name: "no fault"}, 0).steps
		if slices.ContainsFunc(steps, func(step testproc.Step) bool { return step.Op == s.reaches }) {
			return steps
		}
	}
	s.Fatalf("the scenario never gets to %s: %v", s.reaches, steps)
	return nil
}

// claimIn returns the numbers of the first and last step of the claim with which steps
// begin: from making a lock file count to the check after the draw. Both are 0 if they
// begin with something else.
func claimIn(steps []testproc.Step) (first, last int) {
	start := slices.IndexFunc(steps, func(step testproc.Step) bool { return step.Op != seam.Peek })
	if start < 0 || steps[start].Op != seam.Link && steps[start].Op != seam.Unmark {
		return 0, 0
	}
	end := slices.IndexFunc(steps, func(step testproc.Step) bool { return step.Op == seam.Draw || step.Op == seam.Remove })
	return start + 1, end + 2
}
