package lockfile

import (
	"errors"
	"time"

	"github.com/lockdir/lockdir/store"
)

// lookEvery is how often holders and waiters look without being woken.
const lookEvery = 500 * time.Millisecond

// arm schedules an audit. It needs s.mu.
func (s *Store) arm() {
	switch {
	case s.armed:
	case s.audits == nil:
		s.audits = time.AfterFunc(lookEvery, s.tick)
	default:
		s.audits.Reset(lookEvery)
	}
	s.armed = true
}

func (s *Store) tick() {
	s.mu.Lock()
	litter := s.litter
	s.litter = nil
	s.mu.Unlock()
	for _, t := range litter {
		_ = s.erase(t) // reported once already
	}
	s.audit()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.armed = false; len(s.held)+len(s.litter) > 0 {
		s.arm()
	}
}

// audit tells the holders whose lock file is gone.
func (s *Store) audit() {
	s.mu.Lock()
	holders := make(map[*trace][]*Claim, len(s.held))
	for c := range s.held {
		holders[c.trace] = append(holders[c.trace], c)
	}
	s.mu.Unlock()
	for t, claims := range holders {
		if !errors.Is(t.verify(), store.ErrLost) {
			continue
		}
		for _, c := range claims {
			s.mu.Lock()
			_, held := s.held[c] // if not, it was released meanwhile
			delete(s.held, c)
			s.mu.Unlock()
			if held && c.req.OnLoss != nil {
				c.req.OnLoss()
			}
		}
	}
}
