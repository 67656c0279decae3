package testproc

import (
	"sync"

	"github.com/lockdir/lockdir"
)

// Reopen makes a child as good as new, which is much cheaper than starting one. Its
// Locker must be closed and its leases released. At its next request it opens the
// directory of c with [lockdir.Open].
func (p *Proc) Reopen(c Config) {
	p.t.Helper()
	if err := p.client.Call("agent.Reopen", c, new(bool)); err != nil {
		p.t.Fatalf("process %d: reopen: %v", p.PID, err)
	}
}

// Reopen is the far end of [Proc.Reopen]. No other call may be running.
func (a *agent) Reopen(c Config, _ *bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = sync.OnceValues(func() (*lockdir.Locker, error) { return lockdir.Open(c.Dir, c.Options()...) })
	clear(a.requests)
	return nil
}
