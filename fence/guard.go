package fence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/wake"
)

// ErrStale means that a [Guard] has accepted a newer token, or was given none.
var ErrStale = errors.New("stale token")

// Guard is the resource's side of fencing. It remembers the newest token in a
// small file, its record, and runs no write that comes with an older one.
//
// All Guards with the same record act as one, across goroutines and processes.
// Their tokens must come from one lock directory, and from leases that exclude
// each other. A Guard holds nothing between calls, so it needs no closing.
type Guard struct {
	path string
	turn chan struct{} // so that only one goroutine polls the kernel lock
}

// NewGuard returns the guard whose record is the file at path. The directory must
// exist, on a local disk. The first write creates the record, with that
// directory's permissions. Keep it with the resource: deleting it forgets the token.
func NewGuard(path string) (*Guard, error) {
	path, err := resolveFile(path)
	if err != nil {
		return nil, err
	}
	dir, err := fsx.OpenDir(filepath.Dir(path))
	if err == nil {
		err = errors.Join(dir.CheckLocal(), dir.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("fence: %w", err)
	}
	return &Guard{path: path, turn: make(chan struct{}, 1)}, nil
}

// resolveFile gives all spellings of a file's path one form.
func resolveFile(path string) (string, error) {
	if _, name := filepath.Split(path); name == "" {
		return "", fmt.Errorf("fence: %q does not name a file", path)
	}
	resolved, err := fsx.Resolve(path)
	if err != nil {
		return "", fmt.Errorf("fence: %w", err)
	}
	if info, err := os.Stat(resolved); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("fence: %q is not a regular file", path)
	}
	return resolved, nil
}

// Do runs write and returns its error, unless token is zero or older than one
// accepted before: then it fails with [ErrStale]. A newer token is on the disk
// before write begins, and counts even if write fails. The same token again costs
// no sync. A record that cannot be trusted is [ErrDamaged].
//
// The check and the write are one step: other calls wait, in no order, until write
// returns or its process dies. So keep write short, and do not call the same guard
// from it. The end of ctx stops the wait, but not a write that has begun.
func (g *Guard) Do(ctx context.Context, token Token, write func() error) error {
	switch {
	case token == 0:
		return fmt.Errorf("fence: %w: no lease has the token 0", ErrStale)
	case token > MaxToken:
		return fmt.Errorf("fence: %d is not a token: the highest is %d", token, MaxToken)
	case write == nil:
		return errors.New("fence: the write is nil")
	}
	return g.alone(ctx, openOrCreate, func(f *os.File) error {
		if err := admit(f, token); err != nil {
			return fmt.Errorf("fence: %w", err)
		}
		return write()
	})
}

// Last returns the newest token accepted, or zero if there is none. It waits for a
// write that is under way, and creates nothing.
func (g *Guard) Last(ctx context.Context) (Token, error) {
	var r record
	readOnly := func(dir *fsx.Dir, name string) (*os.File, error) { return dir.Open(name, os.O_RDONLY) }
	err := g.alone(ctx, readOnly, func(f *os.File) (err error) {
		r, err = readRecord(f)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return r.token, err
}

type opener func(dir *fsx.Dir, name string) (*os.File, error)

// alone runs use on the record, under its kernel lock.
func (g *Guard) alone(ctx context.Context, open opener, use func(*os.File) error) error {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
	}
	// The system's own wait for a lock cannot be cancelled.
	for pause := 50 * time.Microsecond; ctx.Err() == nil; pause = min(2*pause, 5*time.Millisecond) {
		f, err := g.tryLock(open)
		if err == nil {
			defer func() { _ = fsx.Unlock(f) }() // closes it, whatever else fails
			return use(f)
		}
		if !errors.Is(err, fsx.ErrLocked) {
			return fmt.Errorf("fence: %w", err)
		}
		_, _ = wake.Sleep(ctx, nil, pause) // the loop sees an ended ctx
	}
	return fmt.Errorf("fence: waiting for %s: %w", g.path, wake.Ended(ctx))
}

// tryLock opens the record afresh, since one that was deleted or restored
// meanwhile would be locked in vain.
func (g *Guard) tryLock(open opener) (*os.File, error) {
	dir, err := fsx.OpenDir(filepath.Dir(g.path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }() // nothing was written through it
	f, err := open(dir, filepath.Base(g.path))
	if err != nil {
		return nil, err
	}
	if err := fsx.Lock(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
