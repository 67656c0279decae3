// Package lockfile is the store that decides who holds a key: a holder is a lock
// file in the key's directory. [Claim.Try] is the whole protocol, with the
// argument for why it is right.
//
// By itself the store keeps no order: whoever claims a free key first gets it.
// Package ticketqueue builds a fair store on it, and the two can share a
// directory. [Store.Begin], and the methods of [Claim] beyond those of
// [store.Claim], exist for that.
package lockfile

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// ErrReadOnly means that a store from [OpenReadOnly] was asked to write.
var ErrReadOnly = errors.New("the lock directory was opened read-only")

// Store is a [store.Store] in a directory, with no order among waiters.
type Store struct {
	path     string
	readOnly bool
	watcher  fsx.Watcher
	exits    staleness.Exits

	// For unordered requests: when one last released a lock file, and when one
	// last refused to pass it on.
	releasedAt, restAt moment

	opening sync.Mutex // one home is opened at a time, without holding up mu

	mu     sync.Mutex
	closed bool
	users  int // the open store, its homes and its notifications
	home   *home
	held   map[*Claim]struct{}
	litter []*trace // released, but not yet removed
	audits *time.Timer
	armed  bool
}

// Open returns the store in dir. A missing dir is created, private to the user.
// Nothing is written inside it before the first request.
//
// The path is resolved now: a later chdir, or a repointed symbolic link, does not
// move the store.
func Open(dir string) (*Store, error) { return open(dir, false) }

// OpenReadOnly returns a store that only looks. If dir is missing, it is empty.
func OpenReadOnly(dir string) (*Store, error) { return open(dir, true) }

func open(dir string, readOnly bool) (*Store, error) {
	if dir == "" {
		return nil, errors.New("the lock directory's path is empty")
	}
	path, err := fsx.Resolve(dir)
	if err == nil && !readOnly {
		err = fsx.MakePrivate(path)
	}
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, readOnly: readOnly, users: 1, held: map[*Claim]struct{}{}}
	if err := s.inspect(context.Background(), func(*tree) error { return nil }); err != nil {
		return nil, err
	}
	return s, nil
}

// Dir returns the directory's resolved path.
func (s *Store) Dir() string { return s.path }

// Ask implements [store.Store].
func (s *Store) Ask(ctx context.Context, req store.Request) (store.Claim, error) {
	c, err := s.Begin(ctx, req, nil)
	if err != nil {
		return nil, err
	}
	view, err := c.Try()
	if err == nil && req.Try && view.Held {
		err = c.Busy(view)
	}
	if err != nil {
		return nil, errors.Join(err, c.Release())
	}
	return c, nil
}

// Close refuses new requests, and those that wait fail at their next look.
// Grants last until they are released, and the last release frees what is left.
func (s *Store) Close() error {
	s.opening.Lock()
	defer s.opening.Unlock()
	s.mu.Lock()
	again, h := s.closed, s.home
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	var err error
	if h != nil {
		err = h.retire()
	}
	return errors.Join(err, s.leave())
}

// join counts in a user of the watchers, unless the store is closed.
func (s *Store) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.users++
	}
	return !s.closed
}

func (s *Store) leave() error {
	s.mu.Lock()
	s.users--
	last := s.users == 0
	if last && s.audits != nil {
		s.audits.Stop()
	}
	s.mu.Unlock()
	if !last {
		return nil
	}
	s.exits.Close()
	return s.watcher.Close()
}
