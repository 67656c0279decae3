package storetest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// tries is how many are made at once.
const tries = 6

// together runs n calls of work at once, spread over the parties, and fails if
// any does.
func (s *scene) together(n int, work func(i int, party *testproc.Proc) error) {
	s.Helper()
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = work(i, s.parties[i%len(s.parties)]) })
	}
	all.Wait()
	s.must(errors.Join(errs...))
}

// tryAtOnce makes simultaneous tries on a free key, of which exactly want must win.
func (s *scene) tryAtOnce(a ask, want int) {
	s.Helper()
	const rounds = 4
	for range rounds {
		winners := make(chan *testproc.Request, tries)
		s.together(tries, func(_ int, party *testproc.Proc) error {
			r := party.Ask(testproc.Ask{Key: s.key(mainKey), Mode: a.mode.String(), Try: true})
			_, err := r.Result()
			if err == nil {
				winners <- r
			} else if !errors.Is(err, lockdir.ErrBusy) {
				return err
			}
			return nil
		})
		close(winners)
		won := len(winners)
		for r := range winners {
			s.must(r.Release())
		}
		if won != want {
			s.Fatalf("%d of %d simultaneous %s tries won, want %d", won, tries, a.mode, want)
		}
	}
}

// contend has one worker for each of asks take its lease again and again. None may
// see a holder beside it that it conflicts with, or a newer token before it.
func (s *scene) contend(asks ...ask) {
	s.Helper()
	const rounds = 8
	var seen ledger
	s.together(len(asks), func(i int, party *testproc.Proc) error {
		call := testproc.Ask{Mode: asks[i].mode.String()}
		for _, name := range asks[i].keys {
			call.Keys = append(call.Keys, s.key(name))
		}
		for range rounds {
			r := &request{ask: asks[i].by(i%len(s.parties) + 1), number: i + 1, handle: party.Ask(call)}
			r.token, r.err = r.handle.Result()
			if r.err != nil {
				return r.err
			}
			fault := seen.enter(r)
			r.handle.Returned() // a round trip, for the others to overlap with
			seen.leave(r)
			if err := errors.Join(fault, r.handle.Release()); err != nil {
				return err
			}
		}
		return nil
	})
}

// ledger is the grants that workers have seen. Each is entered after its grant and
// left before its release, so two that overlap here overlapped in the store.
type ledger struct {
	mu     sync.Mutex
	grants []*request
}

func (l *ledger) enter(r *request) (fault error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	beside := 0
	for _, e := range l.grants {
		switch {
		case r.mode.Slots() > 0 && e.mode == r.mode:
			if !e.released {
				beside++
			}
		case !r.follows(e):
		case !e.released:
			fault = fmt.Errorf("%v was granted while %v held", r, e)
		case r.token <= e.token:
			fault = fmt.Errorf("%v got the token %d, after %v had %d", r, r.token, e, e.token)
		}
	}
	if beside > 0 && beside >= r.mode.Slots() {
		fault = fmt.Errorf("%v was granted beside %d others", r, beside)
	}
	l.grants = append(l.grants, r)
	return fault
}

func (l *ledger) leave(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.released = true
}

var raceScenarios = []scenario{
	{"of simultaneous tries exactly one wins", 0, func(s *scene) { s.tryAtOnce(exclusive, 1) }},
	{"of simultaneous tries for n slots exactly n win", 0, func(s *scene) { s.tryAtOnce(slots(2), 2) }},
	{"simultaneous tries of readers all win", 0, func(s *scene) { s.tryAtOnce(shared, tries) }},
	{"conflicting leases never overlap", 0, func(s *scene) {
		var asks []ask
		for _, a := range []ask{exclusive, shared, upgradable, exclusive, shared, slots(2), slots(2), slots(2)} {
			asks = append(asks, a.on(mainKey))
		}
		s.contend(asks...)
	}},
	{"AcquireAll in any order cannot deadlock", 0, func(s *scene) {
		s.contend(exclusive.on("a", "b"), exclusive.on("b", "a"), exclusive.on("c", "b", "a"), shared.on("c", "a"))
	}},
	{"looking never makes a try fail", 0, func(s *scene) {
		ctx, stop := context.WithCancel(s.ctx)
		var looking sync.WaitGroup
		defer looking.Wait()
		defer stop()
		looking.Go(func() {
			for ctx.Err() == nil {
				_, held := s.local.IsHeld(s.ctx, s.key(mainKey))
				_, status := s.party(1).Status(s.key(mainKey))
				if err := errors.Join(held, status); err != nil {
					s.Error(err)
					return
				}
			}
		})
		for range 20 {
			s.admits(exclusive)
		}
	}},
	{"a grant that races a cancel is kept or handed back", 0, func(s *scene) {
		for range 10 {
			holder := s.holds(exclusive.try())
			ctx, cancel := context.WithCancel(s.ctx)
			var racing sync.WaitGroup
			var released error
			race := sync.OnceFunc(func() {
				racing.Go(func() {
					released = holder.handle.Release()
					cancel()
				})
			})
			err := s.do(ctx, func(context.Context) error { return nil }, lockdir.OnWait(func(lockdir.Status) { race() }))
			racing.Wait()
			cancel()
			s.must(released)
			if err != nil {
				s.is(err, context.Canceled)
			}
		}
		s.admits(exclusive)
	}},
}
