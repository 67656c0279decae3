package store

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Limits of a request, in bytes.
const (
	MaxKey   = 64 << 10
	MaxLabel = 4 << 10
)

// ErrInvalid means that a request could never be granted as it is written.
var ErrInvalid = errors.New("invalid request")

// Request asks for one key.
type Request struct {
	Key   string
	Mode  Mode
	Label string

	// Rank and Arrival are the request's place: the lowest rank is served
	// first, and within a rank the earliest. Rank is 0 to 9. An Arrival comes
	// from [Arrive], and serves one request; a store fills in a zero one.
	Rank    int
	Arrival Arrival

	// Late says that the request has waited elsewhere since its Arrival, so it
	// may belong ahead of waiters that the store already has.
	Late bool

	// Nested says that the caller holds the key already, and cannot release it before
	// this request ends. Other waiters may be waiting for just that, so this one goes
	// before them, but for upgrades. A store that ignores it can leave them all waiting.
	Nested bool

	// Try asks for [ErrBusy] instead of a wait.
	Try bool

	// Base is the granted Upgradable claim that an Upgrade rests on. It stays
	// held. If it is lost while the upgrade waits, that fails with [ErrLost].
	// See [Request.CheckBase].
	Base Claim

	// Grace asks a [Breaker] to tell this holder first, and to leave it the key
	// for that long or until it releases. A store may ignore it.
	Grace time.Duration

	// OnLoss, if set, is called if the grant is taken away: at most once, with
	// none of the store's locks held, and not from within Ask, Share or Release.
	OnLoss func()
}

// Check returns an error that wraps [ErrInvalid] if r breaks a limit.
func (r *Request) Check() error {
	switch {
	case len(r.Label) > MaxLabel:
		return fmt.Errorf("%w: the label has %d bytes, and the limit is %d", ErrInvalid, len(r.Label), MaxLabel)
	case r.Mode.kind == slotted && r.Mode.slots < 1:
		return fmt.Errorf("%w: slots must be at least 1, not %d", ErrInvalid, r.Mode.slots)
	case r.Rank < 0 || r.Rank > 9:
		return fmt.Errorf("%w: the rank must be 0 to 9, not %d", ErrInvalid, r.Rank)
	case (r.Mode == Upgrade) != (r.Base != nil):
		return fmt.Errorf("%w: an upgrade, and nothing else, needs a base", ErrInvalid)
	}
	return CheckKey(r.Key)
}

// CheckBase returns an error that wraps [ErrInvalid] unless the upgrade r can rest on
// base. A store passes the request for which it granted r.Base, or nil if it did not.
func (r *Request) CheckBase(base *Request) error {
	switch {
	case base == nil:
		return fmt.Errorf("%w: an upgrade's base must be a grant of this store", ErrInvalid)
	case base.Mode != Upgradable:
		return fmt.Errorf("%w: an upgrade's base must be upgradable, not %s", ErrInvalid, base.Mode)
	case base.Key != r.Key:
		return fmt.Errorf("%w: an upgrade's base must have its key, not %.80q", ErrInvalid, base.Key)
	}
	return nil
}

// CheckKey returns an error that wraps [ErrInvalid] if key is empty or too long.
// Any bytes are allowed.
func CheckKey(key string) error {
	switch {
	case key == "":
		return fmt.Errorf("%w: the key is empty", ErrInvalid)
	case len(key) > MaxKey:
		return fmt.Errorf("%w: the key has %d bytes, and the limit is %d", ErrInvalid, len(key), MaxKey)
	}
	return nil
}

// Prepare is how a store's Ask begins: it checks r, and fills in its Arrival.
func (r *Request) Prepare() error {
	if r.Arrival == 0 {
		r.Arrival = Arrive()
	}
	return r.Check()
}

// InnerReader reports whether r is a reader inside a reader. It can rest on the entry of
// any reader that holds, whoever waits: see [Sharer].
func (r *Request) InnerReader() bool { return r.Nested && r.Mode == Shared }

// Compare orders r and other by their places.
func (r *Request) Compare(other *Request) int {
	switch {
	case r.Nested && !other.Nested:
		return -1
	case other.Nested && !r.Nested:
		return 1
	}
	return cmp.Or(cmp.Compare(r.Rank, other.Rank), cmp.Compare(r.Arrival, other.Arrival))
}

// Arrival is when a request was made, in nanoseconds since 1970.
type Arrival int64

var lastArrival atomic.Int64

// Arrive returns the time now, raised as far as needed to make it higher than
// any that this process got before.
func Arrive() Arrival {
	now := time.Now().UnixNano()
	for {
		last := lastArrival.Load()
		next := max(now, last+1)
		swapped := lastArrival.CompareAndSwap(last, next)
		if swapped {
			return Arrival(next)
		}
	}
}

// Time returns a as a time.
func (a Arrival) Time() time.Time { return time.Unix(0, int64(a)) }
