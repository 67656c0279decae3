// Package store defines what a lock store is: the [Store] contract, the modes
// and their one conflict rule ([Blockers]). It also holds [Memory], the store that
// needs no files.
//
// Package storetest checks an implementation against the contract.
package store

import (
	"context"
	"errors"
	"os"

	"github.com/lockdir/lockdir/fence"
)

// Errors that stores return.
var (
	// ErrBusy means that a try found somebody in the way.
	ErrBusy = errors.New("busy")
	// ErrLost means that a grant was taken away from outside.
	ErrLost = errors.New("lease lost")
	// ErrClosed means that the store takes no more requests.
	ErrClosed = errors.New("locker closed")
)

// Store grants keys. It must be safe for concurrent use.
type Store interface {
	// Ask grants the request if it can at once. Otherwise it gives the request
	// its place among the waiters, if the store keeps an order, and returns a
	// claim without a token. It never waits for another request. After an
	// error nothing is left of the request.
	//
	// A request with Try set takes no place. It fails with [ErrBusy], here or,
	// if a race has to be settled first, from Wait.
	Ask(ctx context.Context, req Request) (Claim, error)

	// Status returns the live holders and waiters of a key, and changes nothing.
	Status(ctx context.Context, key string) (Status, error)

	// Keys returns the keys that have a live holder or waiter, in byte order.
	Keys(ctx context.Context) ([]string, error)
}

// Claim is a request that a store has taken on. It waits or it holds. Calls on one
// claim never overlap, but for those of Token.
type Claim interface {
	// Token is zero until the grant. From then on it is higher than the token
	// of every grant, of any key, that came before this one was asked for, and
	// than that of every earlier grant that this one conflicts with.
	Token() fence.Token

	// Wait returns nil once the request is granted. If ctx ends first it returns
	// ctx.Err(). After an error the claim is only good for Release.
	Wait(ctx context.Context) error

	// Release gives up the grant or the place. It is called exactly once. It
	// returns [ErrLost] if the grant had been taken away.
	Release() error
}

// Acquire asks s and waits for the grant.
func Acquire(ctx context.Context, s Store, req Request) (Claim, error) {
	claim, err := s.Ask(ctx, req)
	if err != nil {
		return nil, err
	}
	if err := claim.Wait(ctx); err != nil {
		return nil, errors.Join(err, claim.Release())
	}
	return claim, nil
}

// What follows is optional. A store or claim that has one of these methods
// gains a feature.

// Notifier is a [Store] that tells of changes, so that nobody polls Status.
type Notifier interface {
	// Notify sends on c, without blocking, at the next change to key's status.
	// It may send at other times too. If reliable is false it may miss changes.
	Notify(key string, c chan<- struct{}) (stop func(), reliable bool)
}

// Prober is a [Store] that can tell whether a key is held for less than its Status.
type Prober interface {
	IsHeld(ctx context.Context, key string) (bool, error)
}

// Breaker is a [Store] whose holders can be evicted.
type Breaker interface {
	// Break takes key away from its holders, and returns them.
	Break(ctx context.Context, key string) ([]Party, error)
}

// Pruner is a [Store] in which the dead leave something behind.
type Pruner interface {
	// Prune removes what is dead or idle.
	Prune(ctx context.Context) (Pruned, error)
}

// Pruned counts what a [Pruner] removed.
type Pruned struct {
	Requests int // holders and waiters that had died
	Owners   int // records of processes that had died
	Keys     int // keys that nobody was using
}

// Sharer is a [Claim] whose entry in the store can serve another goroutine,
// which is cheaper than a new entry and keeps the store small.
type Sharer interface {
	// Share grants req, which has this granted claim's key, mode and label, on
	// the same entry. It returns nil if somebody else is in req's way, which
	// nobody is for a [Request.InnerReader]. Unless the mode is Shared, the caller
	// releases this claim before it calls any method of the new one but Token.
	Share(req Request) Claim
}

// Verifier is a [Claim] that can be lost without knowing it at once.
type Verifier interface {
	// Verify looks now, and returns [ErrLost] if the grant is gone.
	Verify() error
}

// Inheriter is a [Claim] that a child process can keep alive.
type Inheriter interface {
	// Inheritable returns a new descriptor. While any process has it open, the
	// grant outlives this process.
	Inheritable() (*os.File, error)
	// HandTo makes the grant outlive this process for as long as its child pid runs.
	HandTo(pid int) error
}

// Labeller is a [Claim] whose label can change while it holds.
type Labeller interface {
	SetLabel(text string) error
}

// Recorder is a [Claim] of a store that keeps a record of each writer that dies, is
// broken or abandons its key. All three methods are for a holder.
type Recorder interface {
	// Abandoned returns the writer of the key's latest record, if it has one.
	Abandoned() (writer Party, found bool, err error)
	// Repaired removes the records that Abandoned found, unless the grant is lost.
	Repaired() error
	// Abandon takes the place of a writer's Release, and leaves a record.
	Abandon() error
}

// KeysWithRecords is for how many keys a store keeps the records of a [Recorder], at least.
// Past that, it may forget the oldest.
const KeysWithRecords = 1000
