package claim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

// root lets Store embed the directory without exporting it as a field.
type root = keydir.Root

// Store is a lock directory and the claims that hold a key in it. It audits those,
// to tell them if they have lost it. It has all the methods of a store but Ask.
type Store struct {
	*root

	// mu guards the fields below, and some of each lockFile. It is never
	// held across I/O or a callback.
	mu      sync.Mutex
	held    map[*Claim]struct{}  // those that are neither released nor told of a loss
	timer   *time.Timer          // nil unless an audit is due
	idle    map[string]*lockFile // by key; nil after Close
	renoted sync.Cond            // signalled when the rewriting of a note has ended

	expiring sync.WaitGroup // the removals of idle files that are under way
	auditor  keydir.Auditor // for tick alone
}

// Open returns the store in dir, as [keydir.Open] does.
func Open(dir string, readOnly bool) (*Store, error) {
	r, err := keydir.Open(dir, readOnly)
	if err != nil {
		return nil, err
	}
	s := &Store{root: r, held: map[*Claim]struct{}{}, idle: map[string]*lockFile{}}
	s.renoted.L = &s.mu
	return s, nil
}

// Break implements [store.Breaker]. This store's own holders are told before it returns.
func (s *Store) Break(ctx context.Context, key string) ([]store.Party, error) {
	defer s.audit(func(f *lockFile) bool { return f.key == key })
	return s.root.Break(ctx, key)
}

// hold records c's grant. It reports if the time of that has to be shown, and the time.
func (s *Store) hold(c *Claim) (granted time.Time, late bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.file.holders++
	s.held[c] = struct{}{}
	if s.timer == nil {
		s.timer = time.AfterFunc(keydir.LookEvery, s.tick)
	}
	late = c.file.noteGrant(c)
	return c.file.granted, late
}

// forget ends the audits of c. It reports whether they have told c of a loss, and
// whether others rest on its lock file.
func (s *Store) forget(c *Claim) (told, shared bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, held := s.held[c]
	delete(s.held, c)
	return !held, c.file.holders > 1
}

// leave counts a holder out of f, and reports whether it was the last, and whether f may
// be left idle.
func (s *Store) leave(f *lockFile) (last, reusable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f.renoting {
		s.renoted.Wait() // Otherwise the new note could outlast the release.
	}
	f.holders--
	return f.holders == 0, f.reusable
}

// tick is one periodic audit. A release does not stop the timer, since the next
// grant would only start it again. It lapses at the first tick that finds no holder.
func (s *Store) tick() {
	s.auditor.Begin()
	s.audit(func(f *lockFile) bool { return s.auditor.Suspects(f.Files) })
	s.renoteOld()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) == 0 {
		s.timer = nil
	} else {
		s.timer.Reset(keydir.LookEvery)
	}
}

// audit tells the holders that have lost their lock file, of those that it suspects.
func (s *Store) audit(suspects func(*lockFile) bool) {
	s.mu.Lock()
	claims := slices.Collect(maps.Keys(s.held))
	s.mu.Unlock()
	if seam.Installed() {
		slices.SortFunc(claims, func(a, b *Claim) int { return cmp.Compare(a.token, b.token) })
	}

	lost := map[*lockFile]bool{} // Many readers may rest on one file.
	for _, c := range claims {
		if _, looked := lost[c.file]; !looked && suspects(c.file) {
			lost[c.file] = errors.Is(c.file.Audit(), store.ErrLost)
		}
		if !lost[c.file] {
			continue
		}
		// The file may be gone because c was released meanwhile, which is no loss.
		forgotten, _ := s.forget(c)
		if !forgotten && c.req.OnLoss != nil {
			c.req.OnLoss()
		}
	}
}
