package testproc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/rpc"
	"sync"
	"syscall"

	"github.com/lockdir/lockdir"
)

// Call is a message to the agent. Package rpc needs it exported.
type Call struct {
	Verb     string
	ID, Base int64
	Ask      Ask
	Trap     Trap
}

// Reply answers a [Call].
type Reply struct {
	Token   lockdir.Token
	Status  Status
	Yes     bool
	Steps   []Step
	Failure Failure
}

// Status crosses the pipe as JSON, since gob cannot carry a mode.
type Status struct{ lockdir.Status }

// GobEncode implements [encoding/gob.GobEncoder].
func (s Status) GobEncode() ([]byte, error) { return json.Marshal(s.Status) }

// GobDecode implements [encoding/gob.GobDecoder].
func (s *Status) GobDecode(data []byte) error { return json.Unmarshal(data, &s.Status) }

// Failure is an error as it crosses the pipe.
type Failure struct {
	Text     string
	Matches  []int // indexes of sentinels
	Errno    syscall.Errno
	InTheWay Status
}

// sentinels may only grow at the end, since a child can be built from an older commit.
var sentinels = []error{
	lockdir.ErrBusy, lockdir.ErrLost, lockdir.ErrClosed, lockdir.ErrUpgrade, lockdir.ErrDeadlock,
	lockdir.ErrInvalid, lockdir.ErrReleased, context.Canceled, context.DeadlineExceeded, fs.ErrPermission,
	lockdir.ErrNetwork,
}

func failureOf(err error) (f Failure) {
	if err == nil {
		return f
	}
	f.Text = err.Error()
	f.Errno, _ = errors.AsType[syscall.Errno](err)
	if e, ok := errors.AsType[*lockdir.Error](err); ok {
		f.InTheWay.Status = e.InTheWay
	}
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Matches = append(f.Matches, i)
		}
	}
	return f
}

func (f Failure) err() error {
	if f.Text == "" {
		return nil
	}
	return &f
}

func (f *Failure) Error() string { return f.Text }

// Unwrap returns what the error matched on the other side.
func (f *Failure) Unwrap() (matches []error) {
	for _, i := range f.Matches {
		matches = append(matches, sentinels[i])
	}
	if f.Errno != 0 {
		matches = append(matches, f.Errno)
	}
	return matches
}

// agent is the far end of a [Proc].
type agent struct {
	open  func() (*lockdir.Locker, error)
	traps traps

	mu       sync.Mutex
	requests map[int64]*running
}

type running struct {
	cancel   context.CancelFunc
	returned chan struct{}
	lease    *lockdir.Lease
	err      error
}

func newAgent(open func() (*lockdir.Locker, error)) *agent {
	return &agent{open: sync.OnceValues(open), requests: map[int64]*running{}}
}

func (a *agent) serve(line io.ReadWriteCloser) {
	server := rpc.NewServer()
	if err := server.RegisterName("agent", a); err != nil {
		panic(err)
	}
	server.ServeConn(line)
}

func (a *agent) abandon() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.requests {
		r.cancel()
	}
	for _, r := range a.requests {
		<-r.returned
		if r.lease != nil {
			_ = r.lease.Release() // a test that cares releases for itself
		}
	}
}

// Do runs one call. Calls run concurrently.
func (a *agent) Do(c Call, reply *Reply) error {
	reply.Failure = failureOf(a.do(c, reply))
	return nil
}

func (a *agent) do(c Call, reply *Reply) error {
	a.mu.Lock()
	r, base := a.requests[c.ID], a.requests[c.Base]
	a.mu.Unlock()
	switch c.Verb {
	case "ask":
		a.ask(c, base)
	case "cancel":
		r.cancel()
	case "returned":
		select {
		case <-r.returned:
			reply.Yes = true
		default:
		}
	case "result", "release", "ended", "abandoned", "abandon", "label":
		return r.onLease(c, reply)
	case "trap":
		a.traps.set(c.Trap)
	case "linger":
		a.traps.linger()
	case "expire":
		a.traps.expire()
	case "steps":
		reply.Steps, reply.Yes = a.traps.seen()
	default:
		return a.onLocker(c, reply)
	}
	return nil
}

func (a *agent) ask(c Call, base *running) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &running{cancel: cancel, returned: make(chan struct{})}
	a.mu.Lock()
	a.requests[c.ID] = r
	a.mu.Unlock()
	go func() {
		defer close(r.returned)
		switch locks, err := a.open(); {
		case err != nil:
			r.err = err
		case base != nil:
			<-base.returned
			if base.err != nil {
				r.err = base.err
				return
			}
			r.lease, r.err = base.lease.Upgrade(ctx, c.Ask.options()...)
		case c.Ask.Keys != nil:
			r.lease, r.err = locks.AcquireAll(ctx, c.Ask.Keys, c.Ask.options()...)
		default:
			r.lease, r.err = locks.Acquire(ctx, c.Ask.Key, c.Ask.options()...)
		}
	}()
}

func (r *running) onLease(c Call, reply *Reply) error {
	<-r.returned
	if r.err != nil {
		return r.err
	}
	reply.Token = r.lease.Token()
	switch c.Verb {
	case "abandoned":
		writer, found := r.lease.Abandoned()
		reply.Status.Holders, reply.Yes = []lockdir.Party{writer}, found
	case "abandon":
		return r.lease.Abandon()
	case "label":
		return r.lease.SetLabel(c.Ask.Label)
	case "release":
		return r.lease.Release()
	case "ended":
		<-r.lease.Context().Done()
		return context.Cause(r.lease.Context())
	}
	return nil
}

func (a *agent) onLocker(c Call, reply *Reply) error {
	locks, err := a.open()
	if err != nil {
		return err
	}
	ctx := context.Background()
	switch c.Verb {
	case "status":
		reply.Status.Status, err = locks.Status(ctx, c.Ask.Key)
	case "break":
		_, err = locks.Break(ctx, c.Ask.Key)
	case "prune":
		_, err = locks.Prune(ctx)
	case "close":
		err = locks.Close()
	default:
		err = fmt.Errorf("unknown verb %q", c.Verb)
	}
	return err
}
