package lockdir

import (
	"context"
	"fmt"
	"slices"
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

func (l *Locker) acquire(ctx context.Context, keys []string, opts []Option) (*Lease, error) {
	r := &request{locker: l, op: "acquire"}
	defer r.finish()
	if err := r.begin(ctx, opts); err != nil {
		return nil, r.fail(keys[0], err)
	}
	// Every key is checked before any is taken.
	for _, key := range keys {
		if err := r.check(ctx, key, nil); err != nil {
			return nil, r.fail(key, err)
		}
	}
	for {
		lease := r.newLease(ctx, keys)
		if err := r.fill(ctx, lease); err != nil {
			return nil, alsoFailed(err, unlessLost(lease.drop()))
		}
		// The token is the last key's. It was drawn when all were held, and so is
		// newer than any earlier holder's, if the others are still held now.
		err := lease.verify(len(keys) - 1)
		if err == nil {
			return lease, nil
		}
		if err = alsoFailed(unlessLost(err), unlessLost(lease.drop())); err != nil {
			return nil, r.fail(keys[0], err)
		}
		// A key was broken while it waited for another. Start again.
	}
}

// fill takes the lease's keys.
func (r *request) fill(ctx context.Context, lease *Lease) error {
	for _, key := range lease.keys {
		claim, err := r.take(ctx, key, lease, nil)
		if err != nil {
			return err
		}
		lease.claims = append(lease.claims, claim)
	}
	return nil
}

// Do runs task under a lease on key, and releases it when task returns or panics.
// The task's context ends with ctx or when the lease is lost. The error holds both
// the task's and the release's, so a lost lease is [ErrLost] even if task
// returned nil.
func (l *Locker) Do(ctx context.Context, key string, task func(context.Context, *Lease) error, opts ...Option) (err error) {
	if task == nil {
		return failed("acquire", key, fmt.Errorf("%w: the task is nil", ErrInvalid))
	}
	lease, err := l.Acquire(ctx, key, opts...)
	if err != nil {
		return err
	}
	defer func() { err = alsoFailed(err, lease.Release()) }()
	return task(lease.derive(ctx), lease)
}

// Key is a key with default options, which those of each call override.
type Key struct {
	locker   *Locker
	name     string
	defaults []Option
}

// Key returns a handle for key. It takes no lock.
func (l *Locker) Key(key string, defaults ...Option) *Key {
	return &Key{l, key, slices.Clone(defaults)}
}

// Name returns the key.
func (k *Key) Name() string { return k.name }

// Acquire is [Locker.Acquire] for this key.
func (k *Key) Acquire(ctx context.Context, opts ...Option) (*Lease, error) {
	return k.locker.Acquire(ctx, k.name, slices.Concat(k.defaults, opts)...)
}

// Do is [Locker.Do] for this key.
func (k *Key) Do(ctx context.Context, task func(context.Context, *Lease) error, opts ...Option) error {
	return k.locker.Do(ctx, k.name, task, slices.Concat(k.defaults, opts)...)
}

// IsHeld is [Locker.IsHeld] for this key.
func (k *Key) IsHeld(ctx context.Context) (bool, error) { return k.locker.IsHeld(ctx, k.name) }

// Status is [Locker.Status] for this key.
func (k *Key) Status(ctx context.Context) (Status, error) { return k.locker.Status(ctx, k.name) }
