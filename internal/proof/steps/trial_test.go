package steps

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

// stage is what the trials of one scenario on one store have in common.
type stage struct {
	*testing.T
	scenario
	unordered bool
	remains   string
	victim    *testproc.Proc // nil when a new one is needed
}

// trial is one run of a scenario, with one fault. It all happens on one goroutine:
// the fault is dealt with wherever the script happens to wait for the victim.
type trial struct {
	*stage
	fault  fault
	at     int
	dir    string
	shared bool

	armed, struck  bool
	dead, closed   bool // the victim; once it is dead, the rest of the script does nothing
	mayLeaveRecord bool
	steps          []testproc.Step
	requests       []*request

	rival         *lockdir.Locker
	rivalLease    *lockdir.Lease
	beforeRelease func() // the rival's last act with the key
	contested     bool   // a rival held the key at some time since arm
	broken        bool
	highest       lockdir.Token
	owed          answer
}

// request is one of the victim's.
type request struct {
	*testproc.Request
	testproc.Ask
	answered, held, cancelled, broken bool
}

func (r *request) wantsKey() bool { return r.Key == key || slices.Contains(r.Keys, key) }

func (s *stage) play(f fault, at int) *trial {
	x := &trial{stage: s, fault: f, at: at, dir: filepath.Join(s.TempDir(), "locks")}
	defer func() {
		if s.Failed() {
			s.Fatalf("that was with %s at step %d of:\n%s", f.name, at, x.story())
		}
	}()
	if s.victim == nil {
		s.victim = testproc.Start(s.T, x.config())
	}
	s.victim.Reopen(x.config())
	s.victim.SetTrap(testproc.Trap{})
	s.script(x)
	x.disarm()
	x.recover()
	return x
}

func (x *trial) config() testproc.Config { return testproc.Config{Dir: x.dir, Unordered: x.unordered} }

func (x *trial) story() string {
	var b strings.Builder
	for i, step := range x.steps {
		if i+1 == x.at {
			b.WriteString("=>")
		}
		b.WriteString("\t" + string(step.Op) + " " + strings.TrimPrefix(step.Path, x.dir) + "\n")
	}
	return b.String()
}

func (x *trial) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func (x *trial) arm() {
	x.armed, x.contested = true, x.rivalLease != nil
	x.victim.SetTrap(testproc.Trap{At: x.at, Errno: x.fault.errno, Lasting: x.fault.lasting})
}

func (x *trial) disarm() {
	if !x.armed {
		return
	}
	// The victim's audits take steps too, so it may have been caught just now.
	x.look()
	if !x.dead {
		x.victim.SetTrap(testproc.Trap{})
	}
	x.armed = false
}

// look notes the victim's steps, and plays the rivals' part if it has been stopped.
func (x *trial) look() {
	if x.dead || x.struck && x.fault.stopped != nil {
		return
	}
	x.steps, x.struck = x.victim.Steps()
	if x.struck && x.fault.stopped != nil {
		x.checkPermissions()
		x.fault.stopped(x)
	}
	if x.struck && x.fault.errno != 0 && x.steps[x.at-1].Op == seam.Ring {
		// A request that could not ring believes no mark, and so waits for idle files to go.
		x.must(x.victim.Expire())
	}
}

func (x *trial) await(what string, cond func() bool) {
	x.Helper()
	testproc.Eventually(x.T, what, func() bool {
		if x.armed {
			x.look()
		}
		return x.dead || cond()
	})
}

// awaitSleep returns when r is about to sleep, or has returned.
func (x *trial) awaitSleep(r *request) {
	x.await("the victim sleeps", func() bool { return x.took(seam.Watch, testproc.StandBy) || r.Returned() })
}

// call makes a call that blocks while the victim is stopped.
func (x *trial) call(what string, do func() error) error {
	if x.dead {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- do() }()
	x.await(what+" returns", func() bool { return len(done) > 0 })
	err := <-done
	if x.dead {
		return nil
	}
	if x.armed && x.fault.stopped == nil {
		x.look() // the fault may have struck since the last look
	}
	return err
}

func (x *trial) ask(a testproc.Ask) *request {
	r := &request{Ask: a}
	if !x.dead {
		r.Request = x.victim.Ask(a)
	}
	x.requests = append(x.requests, r)
	return r
}

func (x *trial) upgrade(base *request) *request {
	r := &request{Ask: plain, Request: base.Upgrade(testproc.Ask{})}
	x.requests = append(x.requests, r)
	return r
}

func (x *trial) cancel(r *request) {
	r.cancelled = true
	if !x.dead {
		r.Cancel()
	}
}

// result waits for r to return, and judges the answer.
func (x *trial) result(r *request) *request {
	x.Helper()
	x.await("the request returns", func() bool { return r.Returned() })
	if x.dead || r.answered {
		return r
	}
	if x.armed && x.fault.stopped == nil {
		x.look()
	}
	token, err := r.Result()
	r.answered, r.held = true, err == nil
	x.judge(err, r)
	if r.held {
		x.victimGranted(r, token)
	}
	return r
}

// judge accepts an error only if it has a true cause, and names it.
func (x *trial) judge(err error, r *request) {
	x.Helper()
	switch {
	case err == nil:
	case errors.Is(err, lockdir.ErrBusy):
		if r == nil || !r.Try || !x.contested {
			x.Fatalf("busy, with nobody in the way: %v", err)
		}
	case errors.Is(err, lockdir.ErrLost):
		if !x.broken {
			x.Fatalf("lost, with no break: %v", err)
		}
	case errors.Is(err, context.Canceled) && r != nil && r.cancelled:
	case !x.struck || x.fault.errno == 0 || !errors.Is(err, x.fault.errno) || !strings.Contains(err.Error(), x.fault.errno.Error()):
		x.Fatalf("the error does not name the fault: %v", err)
	}
}

func (x *trial) release(r *request) {
	x.Helper()
	if r.held {
		// If it is stopped on the way, it may hold or not.
		r.held = false
		x.judge(x.call("release", r.Release), nil)
	}
}

func (x *trial) close() {
	err := x.call("close", x.victim.Close)
	x.judge(err, nil)
	x.closed, x.mayLeaveRecord = true, err != nil
}

func (x *trial) victimUses(key string) { x.release(x.result(x.ask(testproc.Ask{Key: key}))) }

// recover checks that all is well again once the fault is over, without a person.
func (x *trial) recover() {
	x.checkPermissions()
	x.rivalReleases()
	for _, r := range slices.Backward(x.requests) {
		x.release(r)
	}
	x.rivalUses(key) // beside any idle file that the victim has left
	if !x.dead {
		x.expire()
		if r := x.victim.Ask(plain); !x.closed {
			// It keeps the answer of an Open that failed, as a caller would not.
			if token, err := r.Result(); err == nil || !strings.HasPrefix(err.Error(), "lockdir: open") {
				x.must(err)
				x.rise(token)
				x.must(errors.Join(r.Release(), x.victim.Close()))
			}
		} else if _, err := r.Result(); !errors.Is(err, lockdir.ErrClosed) {
			x.Fatalf("after Close, a request gives %v", err)
		}
	}
	x.must(x.rival.Close())
	if x.mayLeaveRecord { // which is garbage only when its process has ended
		x.kill()
	}
	if x.dead {
		x.victim = nil
	} else {
		// What a release could not remove, the victim tries again at its next audit.
		testproc.Eventually(x.T, "the victim withdraws its record", func() bool { return len(x.victims("owners", "[^.]*")) == 0 })
	}
	testproc.PruneToNothing(x.T, x.dir)
	x.must(os.RemoveAll(x.dir))
}
