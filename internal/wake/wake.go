// Package wake holds the one way in which this library wakes a sleeper: a send
// on a channel with room for one, which never blocks and never piles up.
package wake

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// New returns a channel to sleep on.
func New() chan struct{} { return make(chan struct{}, 1) }

// Send wakes whoever sleeps on c, now or next.
func Send(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep returns after d or when c, which may be nil, is woken, and reports
// which. If ctx ends first it returns ctx.Err().
func Sleep(ctx context.Context, c <-chan struct{}, d time.Duration) (woken bool, err error) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-c:
		return true, nil
	case <-timer.C:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// Ended returns why ctx has ended, as an error that matches both its Err and its
// cause, or nil.
func Ended(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// Set is the sleepers that wait for one thing. Its user guards it.
type Set map[chan<- struct{}]int

// Add counts c in. A channel may be added more than once.
func (s Set) Add(c chan<- struct{}) { s[c]++ }

// Remove undoes one Add.
func (s Set) Remove(c chan<- struct{}) {
	s[c]--
	if s[c] <= 0 {
		delete(s, c)
	}
}

// Send wakes them all.
func (s Set) Send() {
	for c := range s {
		Send(c)
	}
}

// Keyed is the sleepers that wait for each of many keys. Its user guards it, and the
// zero value is ready for use.
type Keyed struct{ sets map[string]Set }

// Add counts c in for key.
func (k *Keyed) Add(key string, c chan<- struct{}) {
	if k.sets == nil {
		k.sets = map[string]Set{}
	}
	if k.sets[key] == nil {
		k.sets[key] = Set{}
	}
	k.sets[key].Add(c)
}

// Remove undoes one Add.
func (k *Keyed) Remove(key string, c chan<- struct{}) {
	k.sets[key].Remove(c)
	if len(k.sets[key]) == 0 {
		delete(k.sets, key)
	}
}

// Send wakes those that wait for key.
func (k *Keyed) Send(key string) { k.sets[key].Send() }
