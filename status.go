package lockdir

import (
	"context"
	"errors"

	"github.com/lockdir/lockdir/store"
)

// Status returns who holds key and who waits for it, leaving out the dead. It
// writes nothing and disturbs no request.
//
// It shows every goroutine of this Locker. Of another Locker's it shows those
// that stand in for the rest: the first to wait in each mode, and one reader for
// each label.
func (l *Locker) Status(ctx context.Context, key string) (Status, error) {
	return operate(ctx, l, "status", key, func() (Status, error) { return l.queue.Status(ctx, key) })
}

// IsHeld reports whether key has a live holder in any mode. The answer may be out
// of date at once: to act on it, use [SkipIfBusy].
func (l *Locker) IsHeld(ctx context.Context, key string) (bool, error) {
	return operate(ctx, l, "status", key, func() (bool, error) {
		if err := store.CheckKey(key); err != nil {
			return false, err
		}
		if prober, ok := l.store.(store.Prober); ok {
			return prober.IsHeld(ctx, key)
		}
		st, err := l.store.Status(ctx, key)
		return len(st.Holders) > 0, err
	})
}

// Keys returns the keys that have a live holder or waiter, in byte order.
func (l *Locker) Keys(ctx context.Context) ([]string, error) {
	return operate(ctx, l, "list keys", "", func() ([]string, error) { return l.store.Keys(ctx) })
}

// Break takes key away from its holders, and returns them. They are told within
// about a second, and until they stop, their work can overlap with the next
// holder's: that is what fencing tokens are for. A dead holder never needs it.
//
// A job under "lockdir run" keeps the key until it has been stopped, or for two seconds
// past its grace if it is frozen, and Break waits for that.
func (l *Locker) Break(ctx context.Context, key string) ([]Party, error) {
	return operate(ctx, l, "break", key, func() ([]Party, error) {
		breaker, ok := l.store.(store.Breaker)
		if !ok {
			return nil, errors.ErrUnsupported
		}
		if err := store.CheckKey(key); err != nil {
			return nil, err
		}
		return breaker.Break(ctx, key)
	})
}

// Prune removes all that is dead or idle now, which ordinary use does little by
// little. It is safe at any time, and never lowers a token.
func (l *Locker) Prune(ctx context.Context) (Pruned, error) {
	return operate(ctx, l, "prune", "", func() (Pruned, error) {
		if pruner, ok := l.store.(store.Pruner); ok {
			return pruner.Prune(ctx)
		}
		return Pruned{}, nil
	})
}

func operate[T any](ctx context.Context, l *Locker, op, key string, do func() (T, error)) (result T, err error) {
	err = l.usable(ctx)
	if err == nil {
		result, err = do()
	}
	return result, failed(op, key, err)
}
