package ticketqueue

import (
	"maps"
	"sync"
	"time"

	"github.com/lockdir/lockdir/internal/keydir"
)

// memo is what a store's requests have lately learnt about each key, for each other. The
// zero value is ready for use.
type memo[T any] struct {
	mu    sync.Mutex // guards byKey, and is never held across I/O
	byKey map[string]dated[T]
}

type dated[T any] struct {
	value T
	at    time.Time
}

// outdated is true after a gap in which anything may have happened to the key.
func (d dated[T]) outdated() bool { return time.Since(d.at) > 2*keydir.LookEvery }

// get returns the zero value if nothing recent is known.
func (m *memo[T]) get(key string) (value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.byKey[key]; !d.outdated() {
		return d.value
	}
	return value
}

// update changes what get would return, and returns the result.
func (m *memo[T]) update(key string, change func(*T)) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey[key].outdated() {
		maps.DeleteFunc(m.byKey, func(_ string, d dated[T]) bool { return d.outdated() })
	}
	if m.byKey == nil {
		m.byKey = map[string]dated[T]{}
	}
	value := m.byKey[key].value
	change(&value)
	m.byKey[key] = dated[T]{value, time.Now()}
	return value
}

func (m *memo[T]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byKey, key)
}
