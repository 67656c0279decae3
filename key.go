package lockdir

import (
	"context"
	"slices"
)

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
