package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

const (
	mainKey = "k"

	// moment is how long a request that must go on waiting is watched for. A slow
	// machine can make a wrong store pass that check, never a right one fail.
	moment = 2 * time.Millisecond
	// shortly is a limit that is meant to be reached.
	shortly = 10 * time.Millisecond
)

// scene is one run of a scenario. Each step says which requests it must cause to
// return, and fails if any other does, or if a token is too low.
type scene struct {
	*testing.T
	*stage
	ctx context.Context // bounds the calls on the local Locker

	prefix   string
	keys     []string // those asked for so far
	requests []*request
	returns  chan *request
	newest   lockdir.Token
}

func (st *stage) newScene(t *testing.T) *scene {
	st.scenes++
	ctx, cancel := context.WithTimeout(context.Background(), testproc.Patience)
	s := &scene{T: t, stage: st, ctx: ctx, prefix: fmt.Sprintf("scene-%d-", st.scenes), returns: make(chan *request)}
	outer := st.running.TB
	st.running.TB = t
	t.Cleanup(func() {
		defer func() { st.running.TB = outer }()
		defer cancel()
		s.clear()
	})
	return s
}

// clear ends the scene's requests, after which nothing may be left of them.
func (s *scene) clear() {
	waiting := s.waiting()
	for _, r := range waiting {
		r.handle.Cancel()
	}
	for range waiting {
		<-s.returns
	}
	for _, r := range s.requests {
		if r.err == nil && !r.released {
			s.must(r.handle.Release())
		}
	}
	if !s.Failed() {
		s.inUse()
	}
}

// key returns the store's key for one of the scenario's.
func (s *scene) key(name string) string { return s.prefix + name }

func (s *scene) party(n int) *testproc.Proc { return s.parties[n-1] }

func (s *scene) waiting() []*request {
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *request) bool { return r.returned })
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// is fails unless err matches all of wants.
func (s *scene) is(err error, wants ...error) {
	s.Helper()
	for _, want := range wants {
		if !errors.Is(err, want) {
			s.Fatalf("got the error %v, want one that matches %q", err, want)
		}
	}
}

// start makes a request, and does not wait for it.
func (s *scene) start(a ask) *request {
	s.Helper()
	r := &request{ask: a, number: len(s.requests) + 1, floor: s.newest}
	if r.party == 0 {
		r.party = r.number
	}
	r.party = (r.party-1)%len(s.parties) + 1
	if r.keys == nil {
		r.keys = []string{mainKey}
	}
	call := testproc.Ask{Mode: r.mode.String(), Label: label(r.party), Try: r.skip, AtMost: r.limit}
	for _, name := range r.keys {
		call.Keys = append(call.Keys, s.key(name))
		if !slices.Contains(s.keys, name) {
			s.keys = append(s.keys, name)
		}
	}
	if r.base != nil {
		r.handle = r.base.handle.Upgrade(call)
	} else {
		r.handle = s.party(r.party).Ask(call)
	}
	s.requests = append(s.requests, r)
	go func() {
		r.token, r.err = r.handle.Result() // bounded by testproc.Patience
		s.returns <- r
	}()
	return r
}

// await returns when all of want have returned, and the other requests have not.
func (s *scene) await(want ...*request) {
	s.Helper()
	earlier := slices.DeleteFunc(slices.Clone(s.requests), func(r *request) bool { return !r.returned || r.err != nil })
	for range want {
		r := <-s.returns
		r.returned = true
		if !slices.Contains(want, r) {
			s.early(r)
		}
		if r.err != nil {
			continue
		}
		floor := r.floor
		for _, e := range earlier {
			if r.follows(e) {
				floor = max(floor, e.token)
			}
		}
		if r.token <= floor {
			s.Fatalf("%v got the token %d, want one above %d", r, r.token, floor)
		}
		s.newest = max(s.newest, r.token)
	}
	if len(s.waiting()) > 0 {
		s.quiet(moment)
	}
}

// quiet fails if a request returns within d.
func (s *scene) quiet(d time.Duration) {
	s.Helper()
	select {
	case r := <-s.returns:
		r.returned = true
		s.early(r)
	case <-time.After(d):
	}
}

func (s *scene) early(r *request) {
	s.Helper()
	if r.err == nil {
		s.Fatalf("%v was granted, want it to wait", r)
	}
	s.Fatalf("%v failed, want it to wait: %v", r, r.err)
}
