package lockdir

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
)

// Errors of requests and leases, to test for with [errors.Is]. A request that its
// context ended matches both the context's error and its cause.
var (
	// ErrBusy means that [SkipIfBusy] or [WaitAtMost] found somebody in the way.
	ErrBusy = store.ErrBusy
	// ErrLost means that a lease was broken, or its lock file deleted.
	ErrLost = store.ErrLost
	// ErrClosed means that the [Locker] was closed.
	ErrClosed = store.ErrClosed
	// ErrInvalid means that a key, label or option breaks a limit.
	ErrInvalid = store.ErrInvalid
	// ErrUpgrade means that the lease is in no state to be upgraded.
	ErrUpgrade = errors.New("cannot upgrade")
	// ErrDeadlock means that a request would wait for ever: for a lease that it is
	// under, such as one from which its context derives, or in a cycle of requests that
	// each wait for what the next is under. Of a cycle, one request fails.
	ErrDeadlock = errors.New("deadlock")
	// ErrReleased is the cause of a lease's context after a release.
	ErrReleased = errors.New("lease released")
)

// Errors of the lock directory, to test for with [errors.Is].
var (
	// ErrReadOnly means that a [ReadOnly] Locker was asked to change something.
	ErrReadOnly = lockfile.ErrReadOnly
	// ErrFormat means that a later release, or another program, made the directory.
	ErrFormat = lockfile.ErrFormat
	// ErrNetwork means that the directory is on a network or FUSE file system.
	ErrNetwork = fsx.ErrNetwork
	// ErrNoLinks means that the directory's file system makes no hard links.
	ErrNoLinks = fsx.ErrNoLinks
	// ErrNoLocks means that the directory's file system does not enforce kernel locks.
	ErrNoLocks = fsx.ErrNoLocks
	// ErrDamaged means that the directory's fence file cannot give a higher token.
	ErrDamaged = fence.ErrDamaged
)

// Error is the type of the errors of a [Locker] and its leases.
type Error struct {
	Op     string // "acquire", "upgrade", "release", "status" and so on
	Key    string // empty if the operation has none
	Mode   Mode   // what was asked for or held
	Waited time.Duration
	// InTheWay is who blocked the request: the holders that conflict with it,
	// and the waiters ahead that do.
	InTheWay Status
	Err      error
}

func (e *Error) Error() string {
	const keyRunes = 80
	var b strings.Builder
	b.WriteString("lockdir: " + e.Op)
	if e.Key != "" {
		fmt.Fprintf(&b, " %.*q", keyRunes, e.Key)
		if len([]rune(e.Key)) > keyRunes {
			b.WriteString("...")
		}
	}
	if e.Mode != store.Exclusive && e.Mode != store.Upgrade {
		fmt.Fprintf(&b, " (%s)", e.Mode)
	}
	if e.Err != nil {
		b.WriteString(": " + strings.ReplaceAll(e.Err.Error(), "\n", "; "))
	}
	if e.Waited >= time.Millisecond {
		fmt.Fprintf(&b, " after %s", e.Waited.Round(time.Millisecond))
	}
	if !e.InTheWay.Idle() {
		b.WriteString(": " + e.InTheWay.String())
	}
	return b.String()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// failed returns err as an [*Error], or nil.
func failed(op, key string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Op: op, Key: key, Err: err}
}
