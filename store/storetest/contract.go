package storetest

import (
	"context"
	"errors"
	"strings"

	"github.com/lockdir/lockdir/store"
)

// contractScenarios call the store itself, for what a Locker checks first and so hides.
var contractScenarios = []scenario{
	{"the store refuses an invalid request", 0, func(s *scene) {
		key := s.key(mainKey)
		for _, req := range []store.Request{
			{},
			{Key: strings.Repeat("x", store.MaxKey+1)},
			{Key: key, Label: strings.Repeat("x", store.MaxLabel+1)},
			{Key: key, Mode: store.Slots(0)},
			{Key: key, Mode: store.Upgrade},
			{Key: key, Rank: 10},
		} {
			claim, err := s.store.Ask(s.ctx, req)
			if err == nil {
				s.must(claim.Release())
			}
			s.is(err, store.ErrInvalid)
		}
	}},
	{"the store refuses an upgrade on the wrong base", 0, func(s *scene) {
		key := s.key(mainKey)
		for _, wrong := range []store.Request{{Key: key, Mode: store.Shared}, {Key: s.key("other"), Mode: store.Upgradable}} {
			base, err := store.Acquire(s.ctx, s.store, wrong)
			s.must(err)
			claim, err := s.store.Ask(s.ctx, store.Request{Key: key, Mode: store.Upgrade, Base: base})
			if err == nil {
				s.must(claim.Release())
			}
			s.must(base.Release())
			s.is(err, store.ErrInvalid)
		}
	}},
	// A Locker tells its own requests from the others by PID and Since.
	{"Status gives the arrival of a request exactly", 0, func(s *scene) {
		req := store.Request{Key: s.key(mainKey), Arrival: store.Arrive() | 1}
		claim, err := store.Acquire(s.ctx, s.store, req)
		s.must(err)
		st, err := s.store.Status(s.ctx, req.Key)
		s.must(errors.Join(err, claim.Release()))
		if len(st.Holders) != 1 || !st.Holders[0].Since.Equal(req.Arrival.Time()) {
			s.Fatalf("the holders are %#v, want one since %s", st.Holders, req.Arrival.Time())
		}
	}},
	{"a claim has no token until its grant", 0, func(s *scene) {
		holder := s.holds(exclusive)
		ctx, cancel := context.WithTimeout(s.ctx, shortly)
		defer cancel()
		_, err := store.Acquire(ctx, s.store, store.Request{Key: s.key(mainKey)})
		s.is(err, context.DeadlineExceeded)

		claim, err := s.store.Ask(s.ctx, store.Request{Key: s.key(mainKey)})
		s.must(err)
		defer func() { s.must(claim.Release()) }()
		if claim.Token() != 0 {
			s.Fatalf("a claim behind %v has the token %d", holder, claim.Token())
		}
		s.release(holder)
		s.must(claim.Wait(s.ctx))
		s.must(claim.Wait(s.ctx))
		if claim.Token() <= holder.token {
			s.Fatalf("the token %d follows %d", claim.Token(), holder.token)
		}
	}},
}
