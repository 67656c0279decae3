package lockdir

import (
	"context"
	"time"

	"github.com/lockdir/lockdir/internal/local"
)

// onWaitPatience is how long a granted request keeps its keys while a call of OnWait
// is still running. It is what a frozen waiter gets, too.
const onWaitPatience = time.Second

// observe calls OnWait until stop is called. The calls run beside the wait, so a slow
// one cannot hold up the queue.
func (r *request) observe(ctx context.Context, key string, asked *local.Request) (stop func()) {
	l, onWait := r.locker, r.OnWait
	// The first look is made before the grant can come, and even if a short limit has
	// passed already, so that it is never missed.
	st, err := asked.InTheWay(context.WithoutCancel(ctx))
	ctx, stop = context.WithCancel(ctx)
	earlier, done := r.observed, make(chan struct{})
	r.observed = done
	l.observers.Add(1)
	go func() {
		defer close(done)
		defer l.observers.Add(-1)
		if earlier != nil {
			<-earlier // The calls for an earlier key of the same request come first.
		}
		for err == nil {
			if !st.Idle() {
				onWait(st)
			}
			// However many observe, together they use a small part of a core.
			pause := 10*time.Millisecond + time.Duration(l.observers.Load())*500*time.Microsecond
			st, err = l.next(ctx, key, st, pause, func() (Status, error) { return asked.InTheWay(ctx) })
		}
	}()
	return stop
}

// onWaitEnds waits a short while for the last call of OnWait, and reports whether that
// has ended. A request cannot return before it has, so if it blocks, the request must
// give back its keys, or it would keep everybody else out.
func (r *request) onWaitEnds(ctx context.Context) bool {
	if !r.onWaitRuns() {
		return true
	}
	select {
	case <-r.observed:
		return true
	case <-time.After(onWaitPatience):
	case <-ctx.Done():
	}
	return false
}

func (r *request) onWaitRuns() bool {
	if r.observed == nil {
		return false
	}
	select {
	case <-r.observed:
		return false
	default:
		return true
	}
}

func (r *request) awaitOnWait() {
	if r.observed != nil {
		<-r.observed
	}
}
