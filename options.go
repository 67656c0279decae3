package lockdir

import (
	"time"

	"github.com/lockdir/lockdir/internal/option"
	"github.com/lockdir/lockdir/store"
)

// Option shapes one request. Of two that set the same thing, the later counts.
type Option func(*options)

type options = option.Set

func inMode(m Mode) Option { return func(o *options) { o.Mode = m } }

// Exclusive asks to be the only holder. It is the default.
func Exclusive() Option { return inMode(store.Exclusive) }

// Shared asks to hold the key together with other readers.
func Shared() Option { return inMode(store.Shared) }

// Upgradable asks to be the one reader that may call [Lease.Upgrade].
func Upgradable() Option { return inMode(store.Upgradable) }

// Slots asks to be one of at most n holders, as with a semaphore. It conflicts
// with every other mode. Where requests give different n, the smallest counts.
func Slots(n int) Option { return inMode(store.Slots(n)) }

// Wait waits until the grant or the end of the context. It is the default.
func Wait() Option { return func(o *options) { o.Limited = false } }

// SkipIfBusy fails with [ErrBusy] instead of waiting. Of any number of such
// requests made at once on a free key, exactly one wins.
//
// If the key is free but a frozen waiter is first in line, the answer can take a
// second.
func SkipIfBusy() Option { return WaitAtMost(0) }

// WaitAtMost waits for d, and then acts as [SkipIfBusy].
func WaitAtMost(d time.Duration) Option {
	return func(o *options) { o.Limited, o.Limit = true, d }
}

// Label describes the request to whoever it blocks, in up to 4 KiB. Anybody who
// can read the lock directory can read it.
func Label(text string) Option { return func(o *options) { o.Label = text } }

// OnWait calls f with the holders, and the waiters ahead, that are in the way:
// when the wait starts, and when they change. Changes in quick succession are
// merged. The calls come one at a time from another goroutine, and have ended
// when the request returns. If one blocks for a second after the grant, the request
// gives the key back, and asks again, without f, once the call has ended.
func OnWait(f func(Status)) Option { return func(o *options) { o.OnWait = f } }

// LockerOption shapes a [Locker].
type LockerOption func(*config)

type config struct{ unordered, writersFirst, readOnly bool }

func configure(opts []LockerOption) (c config) {
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	return c
}

// Unordered makes [Open] use the lockfile store, in which whoever claims a free
// key first gets it. That gives more grants a second on a hot key, and no bound on
// any one wait. Other processes do not see its waiters.
func Unordered() LockerOption { return func(c *config) { c.unordered = true } }

// WritersFirst serves exclusive requests before shared ones and slots, and those
// before upgradable ones, instead of in order of arrival. A steady stream of
// writers then starves readers.
func WritersFirst() LockerOption { return func(c *config) { c.writersFirst = true } }

// ReadOnly makes [Open] return a Locker that only looks: it never creates or
// writes anything, and its requests fail.
func ReadOnly() LockerOption { return func(c *config) { c.readOnly = true } }

func (c config) rank(m Mode) int {
	switch {
	case !c.writersFirst || m == store.Exclusive || m == store.Upgrade:
		return 0
	case m == store.Upgradable:
		return 2
	}
	return 1
}
