package lockdir

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/flock"
	"github.com/lockdir/lockdir/internal/progress"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// AlsoFlock makes the lease hold the kernel lock on the file at path too, as gofrs/flock
// and flock(1) take it, so that it excludes programs that know only that file. The lock
// is shared for a [Shared] request and exclusive for an [Exclusive] one. With any other
// mode, and in [Lease.Upgrade], the error is [ErrInvalid].
//
// The file is locked after the keys and unlocked before them, and one limit covers both
// waits. It is created if it is missing, and never written or removed. If it is deleted
// or replaced before the grant, the new one is locked. If that happens after the grant,
// [Lease.Verify] and [Lease.Release] report [ErrLost].
//
// A lease has one such file: of two AlsoFlock options, the later counts.
func AlsoFlock(path string) Option { return func(o *options) { o.Flock = &path } }

// The pause between two tries of a file grows from the first of these to the second.
const firstFilePause, longestFilePause = 500 * time.Microsecond, 16 * time.Millisecond

// wantedFile is what a request knows of its AlsoFlock file.
type wantedFile struct {
	path   string // absolute
	shared bool
	// cancelled is the Locker's last call of CancelWaiters before the request began.
	cancelled *error
}

// checkFile refuses a file that could never be locked. It runs before any key is taken,
// since a key's holder may itself be waiting for a file that the caller holds.
func (r *request) checkFile(ctx context.Context) error {
	if r.Flock == nil {
		return nil
	}
	if r.Mode != store.Exclusive && r.Mode != store.Shared {
		return fmt.Errorf("%w: AlsoFlock needs an exclusive or a shared request, as flock has no mode %q", ErrInvalid, r.Mode)
	}
	if *r.Flock == "" || strings.Contains(*r.Flock, "\x00") {
		return fmt.Errorf("%w: AlsoFlock needs the path of a file, not %q", ErrInvalid, *r.Flock)
	}
	path, err := flock.Abs(*r.Flock)
	if err != nil {
		return err
	}
	r.file = &wantedFile{path: path, shared: r.Mode == store.Shared, cancelled: r.locker.cancelled.Load()}
	if r.Tries() {
		return nil // A try finds its own caller busy, like anybody else.
	}
	blocks := func(outer *Lease) bool { return outer.file != nil && outer.file.Blocks(path, r.file.shared) }
	if len(leasesOver(ctx, blocks)) > 0 {
		return ownFileError(path)
	}
	return nil
}

// ownFileError is an [ErrDeadlock] over the file at this path.
type ownFileError string

func (e ownFileError) Error() string {
	return fmt.Sprintf("deadlock: the caller itself holds the file %q", string(e))
}

func (ownFileError) Unwrap() error { return ErrDeadlock }

// lockFile gives a lease that has its keys the file too. It returns nil without the
// file if a key is lost meanwhile.
//
// The keys come first so that requests keep their order and show in the status, and only
// those that hold the keys try the file. The token is thus older than the kernel lock,
// and the caller has to verify every key afterwards: if none was lost, no conflicting
// lease can have drawn a newer one.
func (r *request) lockFile(ctx context.Context, lease *Lease) error {
	var err error
	for pause := firstFilePause; lease.ended() == nil; pause = min(2*pause, longestFilePause) {
		lease.file, err = flock.Try(r.file.path, r.file.shared)
		if !errors.Is(err, fsx.ErrLocked) {
			if err == nil {
				err = wake.Ended(ctx) // A grant that races the end of its request is handed back.
			}
			return err
		}
		if err := r.pauseForFile(ctx, pause); err != nil {
			return fmt.Errorf("%w (%s)", err, flock.Describe(r.file.path))
		}
	}
	return nil
}

// pauseForFile returns nil when it is time for the next try, or why there is to be none.
func (r *request) pauseForFile(ctx context.Context, pause time.Duration) error {
	if r.Tries() {
		return ErrBusy
	}
	if r.waitsAt.IsZero() {
		r.waitsAt = time.Now()
	}
	// An uneven pause cannot fall into step with a holder that locks at fixed intervals.
	pause = pause/2 + rand.N(pause/2)
	if r.Limited {
		left := r.Limit - time.Since(r.waitsAt)
		if left <= 0 {
			return ErrBusy
		}
		pause = min(pause, left)
	}
	// If the function kept r, every request would have to be made on the heap.
	key, path := r.keys[0], r.file.path
	r.announce(func() *progress.Standing {
		return &progress.Standing{Key: key, File: flock.Describe(path)}
	})
	_, _ = wake.Sleep(ctx, nil, pause) // usable reports an ended ctx.
	if cause := r.locker.cancelled.Load(); cause != r.file.cancelled {
		return *cause
	}
	return r.locker.usable(ctx)
}

// verifyFile ends the lease as lost if its file has been deleted or replaced, so that
// others can lock the path. The file stays locked until the release, as it does after
// the loss of a key: the work may still be going on.
func (l *Lease) verifyFile() error {
	if l.file == nil {
		return nil
	}
	current, err := l.file.Current()
	if current || err != nil {
		return err
	}
	lost := fmt.Errorf("%w: the file %q was deleted or replaced", ErrLost, l.file.Path())
	l.end(lost)
	return lost
}

// unlockFile comes before the release of the keys, so that their next holder finds the
// file free.
func (l *Lease) unlockFile() error {
	if l.file == nil {
		return nil
	}
	if err := errs.Join(l.verifyFile(), l.file.Unlock()); err != nil {
		return &Error{Op: "release", Key: l.Key(), Mode: l.mode, Err: err}
	}
	return nil
}
