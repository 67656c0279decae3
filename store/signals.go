package store

import (
	"sync"
	"sync/atomic"

	"github.com/lockdir/lockdir/internal/wake"
)

// signals wakes those who watch a key. While nobody does, send is one load.
type signals struct {
	count atomic.Int64
	mu    sync.Mutex
	byKey map[string]wake.Set
}

func (s *signals) add(key string, c chan<- struct{}) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[string]wake.Set{}
	}
	if s.byKey[key] == nil {
		s.byKey[key] = wake.Set{}
	}
	s.byKey[key].Add(c)
	s.count.Add(1)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.count.Add(-1)
		if s.byKey[key].Remove(c); len(s.byKey[key]) == 0 {
			delete(s.byKey, key)
		}
	}
}

func (s *signals) send(key string) {
	if s.count.Load() > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.byKey[key].Send()
	}
}
