package lockfile

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// home is all that a store keeps open in its directory: the tree, the fence file
// and one owner record. If any of it is deleted or moved, or the record reaches
// its limit of links, the home is retired and the next request opens another. A
// retired home closes when its last request ends.
type home struct {
	*tree
	store   *Store
	counter *fence.Counter
	owner   *staleness.Owner
	users   atomic.Int64 // its traces, and the store until it is retired
	retired atomic.Bool

	sweeping sync.Mutex

	mu     sync.Mutex
	kept   []*keyDir // the most recently used is last
	opened int
	random *rand.Rand // seeded by the owner's name, so that a test can replay a run
}

// errMoved means that an open directory or file is no longer at its path.
var errMoved = &fs.PathError{Op: "verify", Path: "the lock directory", Err: fs.ErrNotExist}

// enter returns the current home, with one more user.
func (s *Store) enter() (*home, error) {
	if h := s.current(); h != nil {
		return h, nil
	}
	s.opening.Lock()
	defer s.opening.Unlock()
	if h := s.current(); h != nil {
		return h, nil
	}
	if !s.join() {
		return nil, store.ErrClosed
	}
	h, err := s.openHome()
	if err != nil {
		return nil, errors.Join(err, s.leave())
	}
	h.sweep()
	h.users.Store(2)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.home = h
	return h, nil
}

func (s *Store) current() *home {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.home != nil {
		s.home.users.Add(1)
	}
	return s.home
}

func (s *Store) openHome() (*home, error) {
	t, err := openTree(s.path, true)
	if errors.Is(err, fs.ErrNotExist) {
		if err = fsx.MakePrivate(s.path); err == nil {
			t, err = openTree(s.path, true)
		}
	}
	if err != nil {
		return nil, err
	}
	t.root.KeepFromCleaners()
	h := &home{tree: t, store: s}
	if h.counter, err = fence.OpenCounter(t.root, fenceName); err != nil {
		return nil, errors.Join(err, t.close())
	}
	if h.owner, err = staleness.Publish(t.owners); err != nil {
		return nil, errors.Join(err, h.counter.Close(), t.close())
	}
	t.self = h.owner.Name()
	var seed [32]byte
	copy(seed[:], t.self)
	h.random = rand.New(rand.NewChaCha8(seed))
	return h, nil
}

func (h *home) retire() error {
	h.store.mu.Lock()
	first := h.store.home == h
	if first {
		h.store.home = nil
		h.retired.Store(true)
	}
	h.store.mu.Unlock()
	if !first {
		return nil
	}
	return h.leave()
}

func (h *home) leave() error {
	if h.users.Add(-1) > 0 {
		return nil
	}
	for _, dir := range h.kept {
		h.drop(dir)
	}
	return errors.Join(h.owner.Close(), h.counter.Close(), h.close(), h.store.leave())
}

// inPlace turns the answer to "is it still there?" into an error.
func inPlace(there bool, err error) error {
	if err == nil && !there {
		return errMoved
	}
	return err
}

func (h *home) recordInPlace() error {
	return inPlace(fsx.Names(h.owners.Join(h.self), h.owner.FileID()))
}

// whole reports whether all that h has open is still at its path.
func (h *home) whole() bool {
	keys, err := h.keys.Stat(".")
	return err == nil && inPlace(fsx.Names(h.keys.Path(), keys.ID)) == nil &&
		inPlace(h.counter.InPlace()) == nil && h.recordInPlace() == nil
}

// intN returns a random number from 0 to n-1.
func (h *home) intN(n int64) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.random.Int64N(n)
}
