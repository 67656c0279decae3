// Package election chooses one leader among processes or goroutines, and tells
// the others who it is.
//
// The leader is the exclusive holder of a key, so an election has the promises of
// its [lockdir.Locker]. With a lock directory, candidates lead in the order in
// which they campaigned, a leader that dies is replaced at once, and one that is
// only slow or frozen is never replaced.
package election

import (
	"context"
	"iter"
	"slices"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// Election is the contest for one key. It is safe for concurrent use, and each
// call of Campaign is a candidate of its own.
type Election struct {
	locks *lockdir.Locker
	key   string
}

// New returns the election for key. It takes no lock. Those who only follow can
// use a [lockdir.ReadOnly] Locker.
func New(locks *lockdir.Locker, key string) *Election { return &Election{locks, key} }

// Campaign waits until the caller leads. The label is what followers see, such as
// the leader's address. Once the term has begun, the end of ctx does not affect it.
//
// It takes [lockdir.SkipIfBusy], [lockdir.WaitAtMost] and [lockdir.OnWait], and
// ignores modes and other labels. Its errors are those of [lockdir.Locker.Acquire].
func (e *Election) Campaign(ctx context.Context, label string, opts ...lockdir.Option) (*Term, error) {
	opts = append(slices.Clip(opts), lockdir.Exclusive(), lockdir.Label(label))
	lease, err := e.locks.Acquire(ctx, e.key, opts...)
	if err != nil {
		return nil, err
	}
	return &Term{lease}, nil
}

// Term is one leader's time in office. It lasts until the leader resigns or dies,
// or its key is broken.
type Term struct{ lease *lockdir.Lease }

// Epoch returns the term's fencing token, which is higher than that of every
// earlier term. Epochs are not consecutive.
func (t *Term) Epoch() lockdir.Token { return t.lease.Token() }

// Context returns a context that ends with the term. Its [context.Cause] is then
// [lockdir.ErrReleased] after Resign, or else [lockdir.ErrLost].
func (t *Term) Context() context.Context { return t.lease.Context() }

// Abandoned reports whether an earlier leader died or was broken in office, as
// [lockdir.Lease.Abandoned] does. A leader that asks, and then resigns, has seen to it.
func (t *Term) Abandoned() (lockdir.Party, bool) { return t.lease.Abandoned() }

// Abandon is Resign for a leader that leaves work unfinished, so that the next is told.
func (t *Term) Abandon() error { return t.lease.Abandon() }

// SetLabel changes what followers see, such as an address that is known only now.
func (t *Term) SetLabel(text string) error { return t.lease.SetLabel(text) }

// Resign ends the term, and lets the next candidate lead. It returns
// [lockdir.ErrLost] if the term had been broken, and is safe to repeat.
func (t *Term) Resign() error { return t.lease.Release() }

// Leader returns who leads, or nil if nobody does. Its Since is when it began to
// campaign. The answer may be out of date at once: only a [Term] says that the
// caller leads.
func (e *Election) Leader(ctx context.Context) (*lockdir.Party, error) {
	st, err := e.locks.Status(ctx, e.key)
	return leaderIn(st), err
}

// Watch yields what Leader returns, now and whenever that changes. Changes in quick
// succession may be merged. It ends with an error, as [lockdir.Locker.Watch] does.
func (e *Election) Watch(ctx context.Context) iter.Seq2[*lockdir.Party, error] {
	return func(yield func(*lockdir.Party, error) bool) {
		var last lockdir.Party // zero for nobody
		first := true
		for st, err := range e.locks.Watch(ctx, e.key) {
			leader, now := leaderIn(st), lockdir.Party{}
			if leader != nil {
				now = *leader
			}
			if (first || now != last || err != nil) && !yield(leader, err) {
				return
			}
			first, last = false, now
		}
	}
}

func leaderIn(st lockdir.Status) *lockdir.Party {
	for _, holder := range st.Holders {
		if holder.Mode == store.Exclusive {
			return &holder
		}
	}
	return nil
}
