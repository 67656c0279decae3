package staleness

import (
	"sync"

	"github.com/lockdir/lockdir/internal/wake"
)

// maxIdle is how many watches are kept without a sleeper. Processes that take
// turns wait for the same few again and again.
const maxIdle = 8

// exit is the system's way to wait for one process.
type exit interface {
	// wait returns when the process has ended or cancel is called, and frees
	// what it used.
	wait()
	// cancel may be called at any time, also after wait has returned.
	cancel()
}

// Exits wakes sleepers when a process ends. All sleepers on one process share a
// descriptor and a goroutine. The zero value is ready for use.
type Exits struct {
	mu      sync.Mutex
	watches map[Process]*exitWatch
	idle    int
}

type exitWatch struct {
	exit     exit
	sleepers map[*func()]struct{}
	done     chan struct{}
}

// Watch sends on c, without blocking, when p ends. If p is not [Running], or
// the system has no such event, ok is false and the caller has to poll.
func (e *Exits) Watch(p Process, c chan<- struct{}) (stop func(), ok bool) {
	return e.AfterFunc(p, func() { wake.Send(c) })
}

// AfterFunc is Watch for a sleeper that has no channel. It calls f, which must neither
// block nor use e.
func (e *Exits) AfterFunc(p Process, f func()) (stop func(), ok bool) {
	if !p.visible() {
		return nil, false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.watches[p]
	switch {
	case w == nil:
		exit := watchExit(p.PID, p.Start)
		if exit == nil {
			return nil, false
		}
		w = &exitWatch{exit: exit, sleepers: map[*func()]struct{}{}, done: make(chan struct{})}
		if e.watches == nil {
			e.watches = map[Process]*exitWatch{}
		}
		e.watches[p] = w
		go e.await(p, w)
	case len(w.sleepers) == 0:
		e.idle--
	}
	w.sleepers[&f] = struct{}{}
	return func() { e.unwatch(p, w, &f) }, true
}

// Watching reports whether e has an eye on p, and has not seen it end. It makes no
// system call, so for a moment after the end it can still be true.
func (e *Exits) Watching(p Process) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.watches[p] != nil
}

func (e *Exits) await(p Process, w *exitWatch) {
	defer close(w.done)
	w.exit.wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forget(p, w)
	for f := range w.sleepers {
		(*f)()
	}
}

func (e *Exits) unwatch(p Process, w *exitWatch, f *func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(w.sleepers, f)
	if len(w.sleepers) > 0 || e.watches[p] != w {
		return
	}
	e.idle++
	if e.idle > maxIdle {
		e.forget(p, w)
		w.exit.cancel()
	}
}

// forget needs e.mu.
func (e *Exits) forget(p Process, w *exitWatch) {
	if e.watches[p] == w {
		delete(e.watches, p)
		if len(w.sleepers) == 0 {
			e.idle--
		}
	}
}

// Close ends every watch and wakes its sleepers. A later Watch starts afresh.
func (e *Exits) Close() {
	e.mu.Lock()
	watches := e.watches
	e.watches, e.idle = nil, 0
	e.mu.Unlock()
	for _, w := range watches {
		w.exit.cancel()
		<-w.done
	}
}
