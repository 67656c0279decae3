package testproc

import (
	"strings"
	"sync"
	"syscall"

	"github.com/lockdir/lockdir/internal/seam"
)

// Trap catches a child just before one of its file operations. The zero Trap
// catches none.
type Trap struct {
	Op     seam.Op // empty for any
	Suffix string  // of the path; empty for any
	At     int     // which of the matching operations, from 1

	// Errno is what that operation fails with. If it is zero, the operation, and
	// all later ones, wait for the next trap to be set.
	Errno syscall.Errno
	// Lasting makes the later matching operations fail too.
	Lasting bool
}

// Step is a file operation that a child began.
type Step struct {
	Op   seam.Op
	Path string
}

// SetTrap replaces the child's trap, which lets it go on if it was caught, and
// starts a new list of steps. Only a child can be trapped: the seam is the
// process's.
func (p *Proc) SetTrap(trap Trap) {
	p.t.Helper()
	p.must(Call{Verb: "trap", Trap: trap})
}

// Steps returns the operations since SetTrap, and whether the trap has sprung.
func (p *Proc) Steps() (steps []Step, sprung bool) {
	p.t.Helper()
	reply := p.must(Call{Verb: "steps"})
	return reply.Steps, reply.Yes
}

// AwaitTrap returns when the trap has sprung.
func (p *Proc) AwaitTrap() {
	p.t.Helper()
	Eventually(p.t, "the trap springs", func() bool {
		_, sprung := p.Steps()
		return sprung
	})
}

type traps struct {
	mu      sync.Mutex
	trap    Trap
	steps   []Step
	matched int
	resume  chan struct{}

	lingering chan struct{} // nil unless idle lock files linger, and closed when that ends
	expiries  []func()
}

func (t *traps) set(trap Trap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.install()
	if t.resume != nil {
		close(t.resume)
	}
	t.trap, t.steps, t.matched, t.resume = trap, nil, 0, make(chan struct{})
}

func (t *traps) sprung() bool { return t.trap.At > 0 && t.matched >= t.trap.At }

func (t *traps) seen() ([]Step, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.steps, t.sprung()
}

func (t *traps) before(op seam.Op, path string) error {
	t.mu.Lock()
	t.steps = append(t.steps, Step{op, path})
	trap, resume := t.trap, t.resume
	matches := (trap.Op == "" || trap.Op == op) && strings.HasSuffix(path, trap.Suffix)
	if matches {
		t.matched++
	}
	sprung, first := t.sprung(), t.matched == trap.At
	t.mu.Unlock()
	switch {
	case !sprung:
	case trap.Errno == 0:
		<-resume
	case matches && (first || trap.Lasting):
		return trap.Errno
	}
	return nil
}
