package testproc

import (
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// Ask describes a request. The zero mode is exclusive.
type Ask struct {
	Key    string
	Keys   []string // for AcquireAll, instead of Key
	Mode   string   // as store.Mode prints it
	Label  string
	Try    bool
	AtMost time.Duration // 0 for no limit
}

func (a Ask) options() []lockdir.Option {
	var opts []lockdir.Option
	switch mode, _ := store.ParseMode(a.Mode); {
	case mode == store.Shared:
		opts = append(opts, lockdir.Shared())
	case mode == store.Upgradable:
		opts = append(opts, lockdir.Upgradable())
	case mode.Slots() > 0:
		opts = append(opts, lockdir.Slots(mode.Slots()))
	}
	if a.Label != "" {
		opts = append(opts, lockdir.Label(a.Label))
	}
	if a.Try || a.AtMost != 0 {
		opts = append(opts, lockdir.WaitAtMost(a.AtMost))
	}
	return opts
}

// Request is a call of Acquire, AcquireAll or Upgrade, and then its lease.
type Request struct {
	proc *Proc
	id   int64
}

// Ask starts a request, and does not wait for it.
func (p *Proc) Ask(a Ask) *Request {
	p.t.Helper()
	return p.start(Call{Verb: "ask", Ask: a})
}

// Upgrade starts an upgrade of r's lease, and does not wait for it.
func (r *Request) Upgrade(a Ask) *Request {
	r.proc.t.Helper()
	return r.proc.start(Call{Verb: "ask", Ask: a, Base: r.id})
}

func (p *Proc) start(c Call) *Request {
	p.t.Helper()
	c.ID = p.lastID.Add(1)
	p.must(c)
	return &Request{p, c.ID}
}

// Hold makes a request, and fails the test unless it is granted.
func (p *Proc) Hold(a Ask) *Request {
	p.t.Helper()
	r := p.Ask(a)
	r.Granted()
	return r
}

// Result waits for the request to return.
func (r *Request) Result() (lockdir.Token, error) {
	r.proc.t.Helper()
	reply, err := r.proc.call(Call{Verb: "result", ID: r.id})
	return reply.Token, err
}

// Granted waits for the request to return, and fails the test unless it is granted.
func (r *Request) Granted() lockdir.Token {
	r.proc.t.Helper()
	return r.proc.must(Call{Verb: "result", ID: r.id}).Token
}

// Returned reports whether the request has returned, either way.
func (r *Request) Returned() bool {
	r.proc.t.Helper()
	return r.proc.must(Call{Verb: "returned", ID: r.id}).Yes
}

// Cancel ends the request's context, and does not wait for it to return.
func (r *Request) Cancel() {
	r.proc.t.Helper()
	r.proc.must(Call{Verb: "cancel", ID: r.id})
}

// Release waits for the request to return, and releases its lease.
func (r *Request) Release() error {
	r.proc.t.Helper()
	_, err := r.proc.call(Call{Verb: "release", ID: r.id})
	return err
}

// Ended waits for the lease's context to end, and returns the cause.
func (r *Request) Ended() error {
	r.proc.t.Helper()
	_, err := r.proc.call(Call{Verb: "ended", ID: r.id})
	return err
}
