package lockfile

import (
	"context"
	"time"

	"github.com/lockdir/lockdir/internal/claim"
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// Nothing shows that other processes wait. So that goroutines cannot starve them, a
// lock file passes between goroutines for at most maxRun, and the process then stands
// back for a moment.
const (
	maxRun    = 20 * time.Millisecond
	standBack = time.Millisecond
)

// request is a claim that waits without a place.
type request struct {
	*claim.Claim
	store     *Store
	grantedAt time.Time // when its lock file was first granted
}

// try claims the key once. It fails as busy if a try finds a holder in the way.
func (r *request) try() (claim.View, error) {
	view, err := r.Try()
	switch {
	case err != nil:
		return view, err
	case r.Token() != 0:
		r.grantedAt = time.Now()
	case view.Held:
		return view, r.Busy(view)
	}
	return view, nil
}

// Wait implements [store.Claim].
func (r *request) Wait(ctx context.Context) error {
	if r.Token() != 0 {
		return nil
	}
	if standingBack := r.store.standingBack.Swap(false); standingBack {
		if _, err := wake.Sleep(ctx, nil, standBack); err != nil {
			return err
		}
	}
	var blocker *keydir.Entry
	var blockedSince time.Time
	for {
		view, err := r.try()
		if err != nil || r.Token() != 0 {
			return err
		}
		changed := blocker == nil || !blocker.Same(view.Blockers[0])
		// While a key keeps changing hands, a waiter that every release wakes would
		// only slow down the holders. An upgrade is different, as it is next for sure.
		churning := changed && blocker != nil && r.Request().Mode != store.Upgrade && view.Blockers[0].Owner != r.Files().Owner
		if changed {
			blocker, blockedSince = view.Blockers[0], time.Now()
		}
		if view.Collided || churning {
			err = r.Pause(ctx)
		} else {
			err = r.sleep(ctx, view, blockedSince)
		}
		if err != nil {
			return err
		}
	}
}

// sleep returns when a blocker may have left or died, or it is time to look anyway.
func (r *request) sleep(ctx context.Context, view claim.View, blockedSince time.Time) error {
	watch := keydir.NewWatch(r.Files())
	defer watch.Stop()
	if there := watch.Directory(view.Blockers...); !there {
		return ctx.Err()
	}
	_, err := watch.Sleep(ctx, watch.Interval(blockedSince))
	return err
}

// Share implements [store.Sharer].
func (r *request) Share(req store.Request) store.Claim {
	if req.Mode != store.Shared && time.Since(r.grantedAt) > maxRun {
		r.store.standingBack.Store(true)
		return nil
	}
	next := r.Pass(req, nil)
	if next == nil {
		return nil
	}
	return &request{Claim: next, store: r.store, grantedAt: r.grantedAt}
}
