package keydir

import (
	"errors"
	"slices"
)

const (
	// keptKeys is how many key directories a session keeps open, and in existence:
	// making and removing one costs several times a whole lease.
	keptKeys = 100
	// trimmedKeys is how many are left after a stream of new keys has filled that room.
	trimmedKeys = 50
	// sweepEvery is how many key directories are opened between two sweeps.
	sweepEvery = 256
)

// borrow returns a key's directory, which it creates if need be. The caller has it
// to itself, and must give it back or close it.
func (s *session) borrow(name string) (*Key, error) {
	s.mu.Lock()
	if i := s.find(name); i >= 0 {
		k := s.kept[i]
		s.kept = slices.Delete(s.kept, i, i+1)
		s.mu.Unlock()
		return k, nil
	}
	s.opened++
	sweepDue := s.opened%sweepEvery == 0
	s.mu.Unlock()

	if sweepDue {
		s.sweep()
	}
	dir, err := s.keys.MakeSub(name)
	if err != nil {
		return nil, err
	}
	info, err := dir.Stat(".")
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return &Key{tree: s.tree, session: s, dir: dir, name: name, id: info.ID}, nil
}

func (s *session) giveBack(k *Key) {
	s.mu.Lock()
	if s.find(k.name) >= 0 {
		s.mu.Unlock()
		_ = k.dir.Close() // Another goroutine has opened it meanwhile, and one is enough.
		return
	}
	s.kept = append(s.kept, k)
	var oldest *Key
	// The directory that the trimmer is removing still counts.
	if len(s.kept) > keptKeys || len(s.kept) == keptKeys && s.trimming {
		oldest = s.takeOldest()
		if !s.trimming {
			s.trimming = true
			s.trimmer.Go(s.trim)
		}
	}
	s.mu.Unlock()

	if oldest != nil {
		s.drop(oldest)
	}
}

// trim makes room for new keys, so that their requests need not remove the old ones'
// directories, which is the dearest part of using a key once.
func (s *session) trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.kept) > trimmedKeys {
		oldest := s.takeOldest()
		s.mu.Unlock()
		s.drop(oldest)
		s.mu.Lock()
	}
	s.trimming = false
}

// takeOldest needs s.mu.
func (s *session) takeOldest() *Key {
	oldest := s.kept[0]
	s.kept = slices.Delete(s.kept, 0, 1)
	return oldest
}

// drop closes a key's directory and removes it if it is empty. That is always safe:
// whoever has it open fails to create a file in it, and opens it again.
func (s *session) drop(k *Key) {
	_ = k.dir.Close()
	_ = s.keys.RemoveDir(k.name)
}

func (s *session) keeps(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(name) >= 0
}

// find returns the index of a kept directory, or -1. It needs s.mu.
func (s *session) find(name string) int {
	for i, k := range slices.Backward(s.kept) {
		if k.name == name {
			return i
		}
	}
	return -1
}
