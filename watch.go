package lockdir

import (
	"context"
	"iter"
	"time"

	"github.com/lockdir/lockdir/internal/wake"
)

// Watch yields key's status now and whenever it changes, without acquiring it.
// Changes in quick succession may be merged. It ends with an error, which is that
// of ctx, [ErrClosed] or the store's.
func (l *Locker) Watch(ctx context.Context, key string) iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		st, err := l.Status(ctx, key)
		for err == nil && yield(st, nil) {
			st, err = l.next(ctx, key, st, 0, func() (Status, error) { return l.Status(ctx, key) })
		}
		if err != nil {
			yield(Status{}, err)
		}
	}
}

// next returns the first result of look that differs from last. It pauses before
// each look.
func (l *Locker) next(ctx context.Context, key string, last Status, pause time.Duration, look func() (Status, error)) (Status, error) {
	changed := wake.New()
	defer context.AfterFunc(l.lifetime, func() { wake.Send(changed) })()
	for {
		if _, err := wake.Sleep(ctx, nil, pause); err != nil {
			return Status{}, failed("watch", key, wake.Ended(ctx))
		}
		// The watch is armed before the look, so that no change falls between them.
		stop, reliable := l.queue.Notify(key, changed)
		st, err := look()
		if err != nil || !st.Equal(last) {
			stop()
			return st, err
		}
		interval := 50 * time.Millisecond
		if reliable {
			interval = 500 * time.Millisecond // Events can still be lost.
		}
		_, _ = wake.Sleep(ctx, changed, max(interval, pause)) // The next pause reports an ended ctx.
		stop()
	}
}
