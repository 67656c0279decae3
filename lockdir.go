// Package lockdir provides locks that need nothing but a local directory. They
// are fair, can be cancelled, say who is in the way, survive the death of any
// process, and give every grant a rising fencing token.
//
//	locks, err := lockdir.Open("/var/lib/myapp/locks")
//	...
//	err = locks.Do(ctx, "report", func(ctx context.Context, lease *lockdir.Lease) error {
//		return writeReport(ctx, lease.Token())
//	})
//
// The same API serves goroutines ([InMemory]), processes on one host ([Open]) and
// stores of your own ([New]). Locks are not re-entrant.
package lockdir

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"sync/atomic"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/local"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/ticketqueue"
)

type (
	// Token is a grant's fencing token. It is higher than that of every earlier
	// lease that conflicts with it.
	Token = fence.Token
	// Mode is a way to hold a key.
	Mode = store.Mode
	// Status is who holds a key and who waits for it.
	Status = store.Status
	// Party is one holder or waiter.
	Party = store.Party
	// Pruned counts what [Locker.Prune] removed.
	Pruned = store.Pruned
)

// The modes, to compare with that of a [Lease], a [Party] or an [Error].
var (
	ModeExclusive  = store.Exclusive
	ModeShared     = store.Shared
	ModeUpgradable = store.Upgradable
	ModeUpgrade    = store.Upgrade // of the lease that [Lease.Upgrade] returns
)

// ModeSlots returns the mode that [Slots] asks for.
func ModeSlots(n int) Mode { return store.Slots(n) }

// Locker grants leases on keys. A key is any 1 to 65,536 bytes. It is safe for
// concurrent use, and one is enough for a process: its goroutines queue in
// memory, in the same order as the other processes.
type Locker struct {
	store  store.Store
	queue  *local.Queue
	config config
	scope  any       // equal for Lockers on the same locks; the directory if there is one
	owned  io.Closer // the store, if Open made it

	observers atomic.Int64          // requests that have an OnWait running
	cancelled atomic.Pointer[error] // the cause of the last CancelWaiters, for requests that wait for a file

	lifetime context.Context // ends at Close
	end      context.CancelFunc
}

// Open returns a Locker whose locks are shared with every process on this host
// that opens the same directory. A missing dir is created, private to the user.
// To share locks between users, create it yourself: what lockdir puts in it takes
// its permissions.
//
// Network and most FUSE file systems are refused. See also [OpenDefault].
func Open(dir string, opts ...LockerOption) (*Locker, error) {
	c := configure(opts)
	var s interface {
		store.Store
		io.Closer
		Dir() string
	}
	var err error
	switch {
	case c.unordered && c.writersFirst:
		err = fmt.Errorf("%w: WritersFirst is an order, and cannot go with Unordered", ErrInvalid)
	case c.readOnly:
		s, err = lockfile.OpenReadOnly(dir)
	case c.unordered:
		s, err = lockfile.Open(dir)
	default:
		s, err = ticketqueue.Open(dir)
	}
	if err != nil {
		return nil, failed("open", "", err)
	}
	l := New(s, opts...)
	l.owned = s
	return l, nil
}

// InMemory returns a Locker for the goroutines of this process. It uses no files.
func InMemory(opts ...LockerOption) *Locker { return New(&store.Memory{}, opts...) }

// New returns a Locker on a store of your own. Closing it leaves the store open.
func New(s store.Store, opts ...LockerOption) *Locker {
	l := &Locker{store: s, queue: local.New(s), config: configure(opts)}
	l.lifetime, l.end = context.WithCancel(context.Background())
	l.scope = l
	if d, ok := s.(interface{ Dir() string }); ok {
		l.scope = d.Dir()
	} else if reflect.ValueOf(s).Kind() == reflect.Pointer {
		l.scope = s
	}
	return l
}

// Dir returns the lock directory's absolute path without symbolic links, or ""
// if there is none.
func (l *Locker) Dir() string {
	dir, _ := l.scope.(string)
	return dir
}

// CancelWaiters fails the requests that wait on this Locker with cause, or with
// [context.Canceled] if that is nil. Leases and later requests are not affected.
func (l *Locker) CancelWaiters(cause error) {
	cause = cmp.Or(cause, context.Canceled)
	l.cancelled.Store(&cause)
	l.queue.CancelAll(cause)
}

// Close fails the requests that wait, and all later calls, with [ErrClosed].
// Leases last until they are released. It is safe to repeat.
func (l *Locker) Close() error {
	l.end()
	l.queue.Close()
	if l.owned == nil {
		return nil
	}
	return failed("close", "", l.owned.Close())
}

// usable returns why a call cannot start, or nil.
func (l *Locker) usable(ctx context.Context) error {
	if l.lifetime.Err() != nil {
		return ErrClosed
	}
	return wake.Ended(ctx)
}
