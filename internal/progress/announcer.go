package progress

import (
	"io"
	"sync/atomic"
	"time"
)

// patience is how long a request that has ended waits for its last lines to be written.
const patience = 250 * time.Millisecond

// Output is a writer that many waits can share.
type Output struct {
	w    io.Writer
	turn chan struct{} // full during a write; unlike a mutex, it can be waited for in a select
}

// NewOutput returns an Output that writes to w.
func NewOutput(w io.Writer) *Output { return &Output{w: w, turn: make(chan struct{}, 1)} }

// Announcer tells an Output of one wait. It has a goroutine of its own, so that a slow
// writer cannot hold up the request.
type Announcer struct {
	out       *Output
	look      atomic.Pointer[func() *Standing]
	ended     chan bool     // gets whether the request was granted
	abandoned chan struct{} // closed when the request has returned, and no write may start
	done      chan struct{} // closed when the goroutine ends
}

// Start begins to tell of a wait for keys. The caller must call [Announcer.End].
func (o *Output) Start(keys []string, began time.Time) *Announcer {
	a := &Announcer{out: o, ended: make(chan bool, 1), abandoned: make(chan struct{}), done: make(chan struct{})}
	go a.run(&Wait{Keys: keys, Began: began})
	return a
}

// Follow sets the function that finds out where the request waits.
func (a *Announcer) Follow(look func() *Standing) { a.look.Store(&look) }

// End returns when the last line has been written, or the writer has proved too slow.
func (a *Announcer) End(granted bool) {
	a.ended <- granted
	select {
	case <-a.done:
	case <-time.After(patience):
	}
	close(a.abandoned)
}

func (a *Announcer) run(wait *Wait) {
	defer close(a.done)
	ticker := time.NewTicker(Interval)
	defer ticker.Stop()
	for {
		select {
		case granted := <-a.ended:
			if granted {
				a.write(wait.Granted())
			}
			return
		case <-ticker.C:
			if look := a.look.Load(); look != nil && len(a.ended) == 0 {
				a.write(wait.Change(wait.Look(*look)))
			}
		}
	}
}

func (a *Announcer) write(line string) {
	if line == "" {
		return
	}
	select {
	case a.out.turn <- struct{}{}:
		defer func() { <-a.out.turn }()
	case <-a.abandoned:
		return
	}
	select {
	case <-a.abandoned: // The select above takes either case if both are ready.
	default:
		_, _ = io.WriteString(a.out.w, line) // A message that fails is no reason to fail the request.
	}
}
