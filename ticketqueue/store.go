// Package ticketqueue is the store that decides who is next. It claims a key as
// package lockfile does, with one more condition: no conflicting ticket is ahead.
//
// A request that cannot be granted at once posts a ticket, sleeps on the nearest
// request in its way, and claims again. Tickets decide order and never safety, so
// this store can share a directory with a lockfile store, whose requests do not
// queue, and a ticket that is lost costs at most a turn.
package ticketqueue

import (
	"context"
	"errors"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/store"
)

// Store is a first-come, first-served [store.Store] in a directory. It is also a
// [store.Notifier], [store.Prober], [store.Breaker] and [store.Pruner].
//
// Its Dir returns the directory's resolved path. Its Close refuses new requests, and
// those that wait fail at their next look, but grants last until they are released.
type Store struct {
	*claims
	// Requests that each give up within a second still pass a frozen waiter between them.
	stalls memo[stall]
	pools  memo[pool]
}

// claims lets Store embed the common part without exporting it as a field.
type claims = claim.Store

// Open returns the store in dir. A missing dir is created, private to the user.
// Nothing is written inside it before the first request.
//
// The path is resolved now: a later chdir, or a repointed symbolic link, does not
// move the store.
func Open(dir string) (*Store, error) {
	s, err := claim.Open(dir, false)
	if err != nil {
		return nil, err
	}
	return &Store{claims: s}, nil
}

// Ask implements [store.Store].
func (s *Store) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	w := &waiter{store: s}
	c, err := claim.New(ctx, s.claims, req, w.ahead)
	if err != nil {
		return nil, err
	}
	w.Claim = c
	if err := w.enter(); err != nil {
		return nil, errors.Join(err, c.Release())
	}
	return w, nil
}
