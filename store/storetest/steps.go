package storetest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// The steps that scenarios are written in.

// granted expects the grant of exactly these requests.
func (s *scene) granted(want ...*request) {
	s.Helper()
	s.await(want...)
	s.succeeded(want)
}

func (s *scene) succeeded(requests []*request) {
	s.Helper()
	for _, r := range requests {
		if r.err != nil {
			s.Fatalf("%v failed, want a grant: %v", r, r.err)
		}
	}
}

// ends expects r to fail with want, and next to be granted.
func (s *scene) ends(r *request, want error, next ...*request) {
	s.Helper()
	s.await(append(next, r)...)
	if r.err == nil {
		s.Fatalf("%v was granted, want the error %q", r, want)
	}
	s.is(r.err, want)
	s.succeeded(next)
}

// holds makes a request that must be granted.
func (s *scene) holds(a ask) *request {
	s.Helper()
	r := s.start(a)
	s.granted(r)
	return r
}

// fails makes a request that must fail with want.
func (s *scene) fails(a ask, want error) *request {
	s.Helper()
	r := s.start(a)
	s.ends(r, want)
	return r
}

// busy checks that a try of each of asks fails.
func (s *scene) busy(asks ...ask) {
	s.Helper()
	for _, a := range asks {
		s.fails(a.try(), lockdir.ErrBusy)
	}
}

// admits checks that a try of each of asks is granted, and releases it.
func (s *scene) admits(asks ...ask) {
	s.Helper()
	for _, a := range asks {
		s.release(s.holds(a.try()))
	}
}

// waits makes a request that must wait, and returns when it has its place.
func (s *scene) waits(a ask) *request {
	s.Helper()
	r := s.start(a)
	want := slices.DeleteFunc(s.waiting(), func(w *request) bool { return w.party != r.party })
	testproc.Eventually(s, fmt.Sprintf("Status shows %v as a waiter", r), func() bool {
		s.quiet(0)
		shown := 0
		for _, name := range s.keys {
			st, err := s.party(r.party).Status(s.key(name))
			s.must(err)
			for _, p := range st.Waiters {
				if p.Label == label(r.party) {
					shown++
				}
			}
		}
		return shown >= len(want)
	})
	s.quiet(moment)
	return r
}

// release releases r, which must let in exactly next.
func (s *scene) release(r *request, next ...*request) {
	s.Helper()
	r.released = true
	s.must(r.handle.Release())
	s.granted(next...)
}

// relay releases each request in turn, which must let in exactly the following one.
func (s *scene) relay(requests ...*request) {
	s.Helper()
	for i, next := range requests[1:] {
		s.release(requests[i], next)
	}
}

// cancel ends the context of the waiter r, which must let in exactly next.
func (s *scene) cancel(r *request, next ...*request) {
	s.Helper()
	r.handle.Cancel()
	s.ends(r, context.Canceled, next...)
}

// inUse checks that Keys lists exactly these of the scene's keys, in this order.
func (s *scene) inUse(want ...string) {
	s.Helper()
	keys, err := s.local.Keys(s.ctx)
	s.must(err)
	var got []string
	for _, key := range keys {
		if name, ours := strings.CutPrefix(key, s.prefix); ours {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the keys in use are %q, want %q", got, want)
	}
}

// lost releases r, which must report that it was broken.
func (s *scene) lost(r *request) {
	s.Helper()
	r.released = true
	s.is(r.handle.Release(), lockdir.ErrLost)
}
