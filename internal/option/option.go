// Package option holds what a request's options add up to. They are opaque to
// users, but locktest has to read them, and the command has one of its own.
package option

import (
	"fmt"
	"time"

	"github.com/lockdir/lockdir/internal/progress"
	"github.com/lockdir/lockdir/store"
)

// Set is the options of one request.
type Set struct {
	Mode     store.Mode
	Label    string
	Limit    time.Duration
	Limited  bool
	OnWait   func(store.Status)
	Flock    *string // the path given to AlsoFlock
	Announce *progress.Output
	Grace    time.Duration // see [store.Request]; only the command sets it
	Strict   bool          // a try for a key that it is under is a deadlock, and not just busy
}

// Apply returns what opts add up to.
func Apply[O ~func(*Set)](opts []O) (Set, error) {
	if len(opts) == 0 {
		return Set{}, nil
	}
	s := &Set{}
	for _, opt := range opts {
		if opt != nil {
			opt(s)
		}
	}
	if s.Limited && s.Limit < 0 {
		return *s, fmt.Errorf("%w: the time to wait is negative (%s)", store.ErrInvalid, s.Limit)
	}
	return *s, nil
}

// Tries reports whether the request is not to wait at all.
func (s *Set) Tries() bool { return s.Limited && s.Limit == 0 }
