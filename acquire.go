package lockdir

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockdir/lockdir/internal/errs"
)

// Acquire returns a lease on key, which the caller must release. By default it is
// exclusive, and waits its turn for as long as ctx allows. A request that fails
// leaves nothing behind. Once it is granted, the end of ctx does not affect it.
func (l *Locker) Acquire(ctx context.Context, key string, opts ...Option) (*Lease, error) {
	return l.acquire(ctx, []string{key}, opts)
}

// AcquireAll returns one lease on all of keys, or an error and none of them. It
// takes them in byte order, holding the earlier while it waits for the later, so
// callers cannot deadlock whatever order they name them in. Duplicates count
// once. A lease on more than one key cannot be upgraded.
func (l *Locker) AcquireAll(ctx context.Context, keys []string, opts ...Option) (*Lease, error) {
	if len(keys) == 0 {
		return nil, failed("acquire", "", fmt.Errorf("%w: no keys", ErrInvalid))
	}
	keys = slices.Clone(keys)
	slices.Sort(keys)
	return l.acquire(ctx, slices.Compact(keys), opts)
}

// acquire takes keys, which are sorted and distinct.
func (l *Locker) acquire(ctx context.Context, keys []string, opts []Option) (*Lease, error) {
	r := request{locker: l, op: "acquire", keys: keys, caller: ctx}
	if err := r.apply(opts); err != nil {
		return nil, err
	}
	defer r.awaitOnWait()
	return r.run(ctx)
}

// Do runs task under a lease on key, and releases it when task returns or panics.
// The task's context ends with ctx or when the lease is lost. The error holds both
// the task's and the release's, so a lost lease is [ErrLost] even if task
// returned nil. A writer's panic counts as [Lease.Abandon].
func (l *Locker) Do(ctx context.Context, key string, task func(context.Context, *Lease) error, opts ...Option) (err error) {
	if task == nil {
		return failed("acquire", key, fmt.Errorf("%w: the task is nil", ErrInvalid))
	}
	lease, err := l.Acquire(ctx, key, opts...)
	if err != nil {
		return err
	}
	work := unfinished // This stands if task panics.
	defer func() { err = errs.Join(err, lease.finish(work)) }()
	err = task(lease.derive(ctx), lease)
	work = succeeded
	if err != nil {
		work = givenUp
	}
	return err
}
