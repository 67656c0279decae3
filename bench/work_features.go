//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
)

// besideHolders times a lease in a mode in which N other processes hold the key.
func (t *trial) besideHolders(mode lockdir.Mode) {
	for _, a := range t.hire(t.N) {
		a.lock(mode)
	}
	t.repeat(t.handle(key, mode).cycle)
}

// busyKey makes one other process hold the key, and N more wait for it.
func (t *trial) busyKey() {
	t.hire(1)[0].lock(store.Exclusive)
	t.queueUp(store.Exclusive)
	t.awaitWaiters()
}

// busyDirectory makes another process hold N other keys.
func (t *trial) busyDirectory() { t.hire(1)[0].call(order{Verb: hoard}) }

func sharedBeside(t *trial) { t.besideHolders(store.Shared) }

func slotBeside(t *trial) { t.besideHolders(store.Slots(t.N + 1)) }

func manyShared(t *trial) {
	keys := slices.Repeat([]string{key}, t.N)
	t.repeat(func() { releaseAll(t.takeAll(keys, store.Shared)) })
}

func upgrade(t *trial) {
	base := must(t.locks().Acquire(background, key, lockdir.Upgradable()))
	t.board.enter(store.Upgradable)
	t.queueUp(store.Exclusive)
	t.repeat(func() { check(must(base.Upgrade(background)).Release()) })
}

// acquireAll has a peer take the keys one by one, in a fixed order.
func acquireAll(t *trial) {
	keys := otherKeys(t.N)
	if t.contender.open == nil {
		t.repeat(func() { releaseAll(t.takeAll(keys, store.Exclusive)) })
		return
	}
	t.repeat(func() { check(must(t.locks().AcquireAll(background, keys)).Release()) })
}

func keyDo(t *trial) {
	t.busyDirectory()
	k := t.locks().Key(key)
	t.repeat(func() { check(k.Do(background, func(context.Context, *lockdir.Lease) error { return nil })) })
}

func failingTry(t *trial) {
	t.busyKey()
	try := t.contender.handle(t, request{key: key, try: true})
	t.repeat(func() { expect("a try's lease on a held key", try(), nil) })
}

func isHeld(t *trial) {
	t.busyKey()
	t.repeat(func() { expect("held", must(t.locks().IsHeld(background, key)), true) })
}

func openClose(t *trial) {
	t.busyDirectory()
	t.repeat(func() {
		t.locks()
		t.closeLocks()
	})
}

func firstLease(t *trial) {
	t.busyDirectory()
	t.repeat(func() {
		t.handle(key, store.Exclusive).cycle()
		t.closeLocks()
	})
}

func status(t *trial) {
	t.busyKey()
	t.repeat(func() { expect("waiters", len(must(t.locks().Status(background, key)).Waiters), t.N) })
}

func statusCommand(t *trial) {
	t.busyDirectory()
	t.repeat(func() {
		out := must(child(background, t.program("lockdir"), "status", "-d", t.Dir).Output())
		expect("keys printed", bytes.Count(out, []byte("other-")), t.N)
	})
}

func listKeys(t *trial) {
	t.busyDirectory()
	t.repeat(func() { expect("keys", len(must(t.locks().Keys(background))), t.N) })
}

// watch times from another process's release until the last watcher knows.
func watch(t *trial) {
	holder, locks := t.hire(1)[0], t.locks()
	t.sample(func() time.Duration {
		holder.lock(store.Exclusive)
		var sawHeld, done sync.WaitGroup
		sawHeld.Add(t.N)
		seenAt := make([]time.Duration, t.N)
		for i := range t.N {
			held := sync.OnceFunc(sawHeld.Done)
			done.Go(func() {
				for st, err := range locks.Watch(background, key) {
					if must(st, err).Idle() {
						seenAt[i] = now()
						return
					}
					held()
				}
			})
		}
		sawHeld.Wait()
		awaitIdle()
		holder.tell(order{Verb: unlock})
		done.Wait()
		return t.sinceRelease(slices.Max(seenAt))
	})
}

func labelled(t *trial) {
	label := lockdir.Label(strings.Repeat("x", t.N))
	t.repeat(func() { check(must(t.locks().Acquire(background, key, label)).Release()) })
}

// onWait times from the request to the first call, which cancels it.
func onWait(t *trial) {
	t.busyKey()
	t.sample(func() time.Duration {
		ctx, cancel := context.WithCancel(background)
		defer cancel()
		calledAt := sync.OnceValue(now)
		start := now()
		_, err := t.locks().Acquire(ctx, key, lockdir.OnWait(func(lockdir.Status) {
			calledAt()
			cancel()
		}))
		expect("cancelled", errors.Is(err, context.Canceled), true)
		return calledAt() - start
	})
}

func cancelWaiters(t *trial) {
	t.hire(1)[0].lock(store.Exclusive)
	locks := t.locks()
	t.sample(func() time.Duration {
		done := t.launch(func(int, handle) {
			_, err := locks.Acquire(background, key)
			expect("cancelled", errors.Is(err, context.Canceled), true)
		})
		t.awaitWaiters()
		start := now()
		locks.CancelWaiters(nil)
		done.Wait()
		return now() - start
	})
}
