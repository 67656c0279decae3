package storetest_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/store/storetest"
)

// This package's tests have no TestMain, as a user's need none.

// fault is a way to spoil the memory store. With none it is a right store that has
// no optional method.
type fault struct {
	request func(*store.Request)
	token   func(fence.Token) fence.Token
	release func(store.Claim) error
	status  func(*store.Status)

	apart bool // it claims to reach across processes

	caughtBy, saying string
}

type faultyStore struct {
	store.Store
	fault
}

type faultyClaim struct {
	store.Claim
	fault
}

func (s faultyStore) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	if base, ok := req.Base.(*faultyClaim); ok {
		req.Base = base.Claim
	}
	if s.request != nil {
		s.request(&req)
	}
	claim, err := s.Store.Ask(ctx, req)
	if err != nil {
		return nil, err
	}
	return &faultyClaim{claim, s.fault}, nil
}

func (s faultyStore) Status(ctx context.Context, key string) (store.Status, error) {
	st, err := s.Store.Status(ctx, key)
	if s.status != nil {
		s.status(&st)
	}
	return st, err
}

func (c *faultyClaim) Token() fence.Token {
	if token := c.Claim.Token(); token == 0 || c.token == nil {
		return token
	}
	return c.token(c.Claim.Token())
}

func (c *faultyClaim) Release() error {
	if c.release != nil {
		return c.release(c.Claim)
	}
	return c.Claim.Release()
}

func (f fault) run(t *testing.T) {
	storetest.Run(t, storetest.Config{
		Open:            func(string) (store.Store, error) { return faultyStore{&store.Memory{}, f}, nil },
		AcrossProcesses: f.apart,
	})
}

func mistake(asked, taken store.Mode) func(*store.Request) {
	return func(r *store.Request) {
		if r.Mode == asked {
			r.Mode = taken
		}
	}
}

var faults = map[string]fault{
	"writers share": {
		request:  mistake(store.Exclusive, store.Shared),
		caughtBy: "several/exclusive_keeps_out_exclusive", saying: "was granted",
	},
	"readers do not share": {
		request:  mistake(store.Shared, store.Exclusive),
		caughtBy: "one/shared_admits_shared", saying: "want a grant",
	},
	"two upgradable holders": {
		request:  mistake(store.Upgradable, store.Shared),
		caughtBy: "several/upgradable_keeps_out_upgradable", saying: "was granted",
	},
	"a slot too many": {
		request:  mistake(store.Slots(2), store.Slots(3)),
		caughtBy: "several/for_n_slots_exactly_n_win", saying: "3 of 6",
	},
	"keys fold case": {
		request:  func(r *store.Request) { r.Key = strings.ToLower(r.Key) },
		caughtBy: "one/keys_are_independent", saying: "want a grant",
	},
	"arrivals are rounded": {
		request:  func(r *store.Request) { r.Arrival -= r.Arrival % 1000 },
		caughtBy: "one/Status_gives_the_arrival", saying: "want one since",
	},
	"readers jump the queue": {
		request: func(r *store.Request) {
			if r.Mode == store.Exclusive {
				r.Rank = 1
			}
		},
		caughtBy: "several/a_queued_writer_holds_back_later_readers", saying: "was granted",
	},
	"rank is ignored": {
		request:  func(r *store.Request) { r.Rank = 0 },
		caughtBy: "several/WritersFirst_serves_the_writer", saying: "want it to wait",
	},
	"tokens stand still": {
		token:    func(fence.Token) fence.Token { return 7 },
		caughtBy: "one/tokens_rise", saying: "want one above 7",
	},
	"a release frees nothing": {
		release:  func(store.Claim) error { return nil },
		caughtBy: "one/an_ended_context", saying: "the keys in use are",
	},
	"waiters are listed backwards": {
		status:   func(st *store.Status) { slices.Reverse(st.Waiters) },
		caughtBy: "several/Status_names_the_waiters_in_order", saying: "the waiters are",
	},
	"processes do not see each other": {
		apart:    true,
		caughtBy: "processes/exclusive_keeps_out_exclusive", saying: "was granted",
	},
}

func TestAStoreWithNoOptionalMethodPasses(t *testing.T) {
	t.Parallel()
	fault{}.run(t)
}

func TestWrongStoresFail(t *testing.T) {
	if name := testproc.Playing(); name != "" {
		faults[name].run(t)
		return
	}
	t.Parallel()
	for name, f := range faults {
		// Only the scenario that must catch it, since others may take it for a hang.
		out, code := testproc.Play(t, name, "-test.run=^"+t.Name()+"$/"+f.caughtBy).Finish()
		if code != 1 || !strings.Contains(out, f.saying) {
			t.Errorf("%s: the suite exited with %d, want a failure that says %q", name, code, f.saying)
		}
	}
}
