// Package lockfile is the store in which a holder is a lock file in the key's
// directory, and there is no queue: whoever claims a free key first gets it.
//
// Package ticketqueue is the same with a queue, and the two can share a directory.
package lockfile

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/store"
)

var (
	// ErrReadOnly means that a store from [OpenReadOnly] was asked to write.
	ErrReadOnly = keydir.ErrReadOnly
	// ErrFormat means that the directory is not in a format that this version knows.
	ErrFormat = keydir.ErrFormat
)

// Store is a [store.Store] in a directory, with no order among waiters. It is also a
// [store.Notifier], [store.Prober], [store.Breaker] and [store.Pruner].
//
// Its Dir returns the directory's resolved path. Its Close refuses new requests, and
// those that wait fail at their next look, but grants last until they are released.
type Store struct {
	*claims
	// standingBack says that a lock file has just had its full time, so that the next
	// waiter should give other processes their chance.
	standingBack atomic.Bool
}

// claims lets Store embed the common part without exporting it as a field.
type claims = claim.Store

// Open returns the store in dir. A missing dir is created, private to the user.
// Nothing is written inside it before the first request.
//
// The path is resolved now: a later chdir, or a repointed symbolic link, does not
// move the store.
func Open(dir string) (*Store, error) { return open(dir, false) }

// OpenReadOnly returns a store that only looks. If dir is missing, it is empty.
func OpenReadOnly(dir string) (*Store, error) { return open(dir, true) }

func open(dir string, readOnly bool) (*Store, error) {
	s, err := claim.Open(dir, readOnly)
	if err != nil {
		return nil, err
	}
	return &Store{claims: s}, nil
}

// Ask implements [store.Store].
func (s *Store) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	c, err := claim.New(ctx, s.claims, req, nil)
	if err != nil {
		return nil, err
	}
	r := &request{Claim: c, store: s}
	if _, err := r.try(); err != nil {
		return nil, errors.Join(err, c.Release())
	}
	return r, nil
}
