package testproc

import (
	"time"

	"github.com/lockdir/lockdir/internal/seam"
)

// StandBy is the step of a waiter that is about to sleep on a word of the marks file.
const StandBy seam.Op = "stand by"

// Linger makes the child's idle lock files last until [Proc.Expire], instead of some
// milliseconds. Meanwhile a key is hot from its second use on, and a waiter stands by
// until it is woken.
func (p *Proc) Linger() {
	p.t.Helper()
	p.must(Call{Verb: "linger"})
}

// Expire undoes Linger, and ends the time of every lock file that has lingered. It returns
// when those that a release left idle have gone.
func (p *Proc) Expire() error {
	p.t.Helper()
	_, err := p.call(Call{Verb: "expire"})
	return err
}

// LeaveIdle makes a key hot, so that the child keeps an idle lock file on it until
// [Proc.Expire].
func (p *Proc) LeaveIdle(a Ask) {
	p.t.Helper()
	p.Linger()
	for range 2 {
		if err := p.Hold(a).Release(); err != nil {
			p.t.Fatalf("process %d: release: %v", p.PID, err)
		}
	}
}

func (t *traps) linger() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lingering == nil {
		t.lingering = make(chan struct{})
		t.install()
	}
}

func (t *traps) expire() {
	t.mu.Lock()
	if t.lingering != nil {
		close(t.lingering)
	}
	due := t.expiries
	t.lingering, t.expiries = nil, nil
	t.install()
	t.mu.Unlock()
	for _, expire := range due {
		expire()
	}
}

// install needs t.mu.
func (t *traps) install() {
	hooks := seam.Hooks{Before: t.before}
	if over := t.lingering; over != nil {
		hooks.Expire = t.postpone
		hooks.Await = func(path string, woken func() bool, _ time.Duration) { t.standBy(path, woken, over) }
	}
	seam.Install(hooks)
}

func (t *traps) postpone(expire func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lingering == nil {
		go expire() // Expire has come between the choice of this hook and its call.
		return
	}
	t.expiries = append(t.expiries, expire)
}

func (t *traps) standBy(path string, woken func() bool, over <-chan struct{}) {
	if err := t.before(StandBy, path); err != nil {
		return // A sleep that fails ends at once.
	}
	for !woken() {
		select {
		case <-over:
			return
		case <-time.After(200 * time.Microsecond):
		}
	}
}
