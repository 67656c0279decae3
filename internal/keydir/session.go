package keydir

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// session is all that a store keeps open in order to make requests: the tree with
// its marks, the fence file and one owner record.
//
// If any of that is deleted or moved, or the record reaches its limit of links, the
// session is retired and the next request opens another. A retired session closes
// when its last request ends.
type session struct {
	*tree
	parent  *Root
	counter *fence.Counter
	owner   *staleness.Owner

	// users counts its requests' Files, and the Root until it is retired. It rises
	// only under the Root's mutex, and so never from zero.
	users   atomic.Int64
	retired atomic.Bool

	links atomic.Uint64 // how many lock files it has made; see [Auditor]

	sweeping sync.Mutex // only ever tried, so nobody waits for it
	trimmer  sync.WaitGroup

	mu       sync.Mutex                    // guards the fields below, and is never held across I/O
	kept     []*Key                        // open directories that nobody is using; the most recent is last
	trimming bool                          // see trim
	opened   int                           // how many key directories it has opened in all
	met      map[string]*staleness.Process // by owner; see [Key.Hasten]
	random   *rand.Rand                    // seeded by the owner's name, so that a test can replay a run
}

// ErrMoved means that an open directory or file is no longer at its path. It makes
// [Files.Visit] start again, as every error that matches [fs.ErrNotExist] does.
var ErrMoved error = &fs.PathError{Op: "verify", Path: "the lock directory", Err: fs.ErrNotExist}

// inPlace turns the answer to "is it still there?" into an error.
func inPlace(there bool, err error) error {
	if err == nil && !there {
		return ErrMoved
	}
	return err
}

// enter returns the current session, which it opens if need be. The caller must leave it.
func (r *Root) enter() (*session, error) {
	if s := r.enterCurrent(); s != nil {
		return s, nil
	}
	r.opening <- struct{}{}
	defer func() { <-r.opening }()
	// Another goroutine may have opened one while we waited for our turn.
	if s := r.enterCurrent(); s != nil {
		return s, nil
	}
	switch {
	case r.isClosed():
		return nil, store.ErrClosed
	case r.readOnly:
		return nil, ErrReadOnly
	}
	s, err := r.openSession()
	if err != nil {
		return nil, err
	}
	s.sweep()
	s.users.Store(2) // These are the Root and the caller.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = s
	return s, nil
}

func (r *Root) enterCurrent() *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session != nil {
		r.session.users.Add(1)
	}
	return r.session
}

func (r *Root) openSession() (*session, error) {
	t, err := openTree(r.path, true)
	if errors.Is(err, fs.ErrNotExist) {
		// The directory has been deleted since Open.
		if err := fsx.MakePrivate(r.path); err != nil {
			return nil, err
		}
		t, err = openTree(r.path, true)
	}
	if err != nil {
		return nil, err
	}
	t.root.KeepFromCleaners()
	t.marks, err = marks.Open(t.root, marksName)
	if err != nil {
		return nil, errors.Join(err, t.close())
	}
	t.marksOpened = true
	counter, err := fence.OpenCounter(t.root, fenceName)
	if err != nil {
		return nil, errors.Join(err, t.close())
	}
	owner, err := staleness.Publish(t.owners)
	if err != nil {
		return nil, errors.Join(err, counter.Close(), t.close())
	}
	t.self = owner.Name()
	var seed [32]byte
	copy(seed[:], t.self)
	return &session{tree: t, parent: r, counter: counter, owner: owner, random: rand.New(rand.NewChaCha8(seed))}, nil
}

// retire sends later requests to a new session. It is safe to repeat.
func (s *session) retire() error {
	r := s.parent
	r.mu.Lock()
	current := r.session == s
	if current {
		r.session = nil
		s.retired.Store(true)
	}
	r.mu.Unlock()
	if !current {
		return nil
	}
	return s.leave()
}

func (s *session) leave() error {
	left := s.users.Add(-1)
	if left > 0 {
		return nil
	}
	s.trimmer.Wait()
	for _, k := range s.kept {
		s.drop(k)
	}
	return errors.Join(s.owner.Close(), s.counter.Close(), s.close())
}

func (s *session) recordInPlace() error {
	return inPlace(fsx.Names(s.owners.Join(s.self), s.owner.FileID()))
}

// whole reports whether all that s has open is still at its path.
func (s *session) whole() bool {
	keys, err := s.keys.Stat(".")
	return err == nil && inPlace(fsx.Names(s.keys.Path(), keys.ID)) == nil &&
		inPlace(s.counter.InPlace()) == nil && s.recordInPlace() == nil && !s.marks.Outdated()
}

// remember notes an owner's process. Waiters meet the same few again and again.
func (s *session) remember(owner string, p *staleness.Process) {
	const most = 16
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.met == nil || len(s.met) >= most {
		s.met = map[string]*staleness.Process{}
	}
	s.met[owner] = p
}

// recall returns an owner's process if that is known and seems to run, or nil.
func (s *session) recall(owner string) *staleness.Process {
	s.mu.Lock()
	p := s.met[owner]
	s.mu.Unlock()
	if p == nil || !s.parent.exits.Watching(*p) {
		return nil
	}
	return p
}

// intN returns a random number from 0 to n-1.
func (s *session) intN(n int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.Int64N(n)
}
