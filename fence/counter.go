package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/boot"
	"github.com/lockdir/lockdir/internal/seam"
)

// How far a reservation reaches, in microseconds, which are also tokens. Whoever
// must assume a reboot skips what is left of it, and so gets that far ahead of the
// clock.
const (
	window      = 10_000_000 // past the clock
	shortWindow = 100_000    // instead, where the boot is unknown
	maxBlock    = 1 << 10    // past the last token, which counts if the clock is behind
)

// Counter gives out rising tokens from a fence file, which any number of
// processes can share. A token is the clock in microseconds, or one more than the
// last token if that is higher.
//
// The file makes tokens rise across kills, power loss and a clock set back. The
// clock makes them rise when the file is deleted or an old copy comes back,
// provided that it has passed the last token.
//
// It is safe for concurrent use, except for Close.
type Counter struct {
	file      *counterFile
	knowsBoot bool
	opened    uint64        // the clock at that time
	drawn     atomic.Uint64 // tokens since this Counter last reserved

	// renewing is held while a renewal runs in the background. A draw never waits
	// for it, and Close does.
	renewing sync.Mutex
}

// OpenCounter opens the fence file name in dir, and creates it if it is
// missing. The caller may close dir afterwards.
func OpenCounter(dir *fsx.Dir, name string) (*Counter, error) {
	file, err := openCounterFile(dir, name)
	if err != nil {
		return nil, err
	}
	thisBoot := boot.Hint()
	c := &Counter{file: file, knowsBoot: thisBoot != "", opened: clock()}
	err = c.change(func(w *words) error {
		w.enterBoot(thisBoot, file.id)
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// clock returns the time as a token. A clock that is centuries off must not use up
// the tokens.
func clock() uint64 { return uint64(min(max(time.Now().UnixMicro(), 1), int64(MaxToken/2))) }

// Next returns a token higher than all that this file gave before the call. It
// waits for the disk only if no token was drawn for some seconds, if the clock is
// behind the last token, or if the boot is unknown.
func (c *Counter) Next() (Token, error) {
	var token uint64
	err := c.change(func(w *words) error {
		now := clock()
		token = w.draw(now)
		if token > uint64(MaxToken) {
			return fmt.Errorf("fence file %s has given out its last token", c.file.path)
		}
		c.drawn.Add(1)
		// The token is taken before it is reserved, so that neither rivals nor a slow
		// disk can use up the reservation first. Only an old copy that is written over
		// the file meanwhile makes this loop go round again.
		for token > w.durable.Load() {
			if err := c.reserve(w, token, now); err != nil {
				return err
			}
		}
		if w.durable.Load() < now+c.reach(now)/2 {
			c.renew(token, now)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return Token(token), nil
}

// change runs an operation that tests can step in at.
func (c *Counter) change(use func(*words) error) error {
	if err := seam.Before(seam.Draw, c.file.path, ""); err != nil {
		return &fs.PathError{Op: string(seam.Draw), Path: c.file.path, Err: err}
	}
	return c.file.touch(use)
}

// reach returns how far past the clock a reservation goes.
func (c *Counter) reach(now uint64) uint64 {
	if c.knowsBoot {
		return window
	}
	// The next process to open the file will skip the reservation. One that grows
	// with the Counter's age leaves next to nothing behind a short run.
	age := max(now, c.opened) - c.opened
	return min(age, shortWindow)
}

// reserve makes the tokens up to token, and some more, safe to give out.
func (c *Counter) reserve(w *words, token, now uint64) error {
	// A block must be earned by drawing. If it had a fixed size, processes that open
	// the file in quick succession, each skipping a block, would outrun the clock.
	block := min(2*c.drawn.Swap(0), maxBlock)
	limit := min(max(now+c.reach(now), token+block), uint64(MaxToken))
	raise(&w.reserved, limit)
	if err := c.file.mapping.Sync(); err != nil {
		return err
	}
	if w.durable.Load() == 0 {
		// The file may be new, any directory above it too, and their creator dead.
		if err := fsx.SyncPath(c.file.path); err != nil {
			return err
		}
	}
	w.catchUp(clock())
	if w.reserved.Load() >= limit { // An old copy may have undone it.
		raise(&w.durable, limit)
	}
	return nil
}

// renew reserves in the background, so that a busy Counter's draws never wait for
// the disk. It does nothing if a renewal is running.
func (c *Counter) renew(token, now uint64) {
	locked := c.renewing.TryLock()
	if !locked {
		return
	}
	go func() {
		defer c.renewing.Unlock()
		// If the failure lasts, the draw that needs the reservation reports it.
		_ = c.file.touch(func(w *words) error { return c.reserve(w, token, now) })
	}()
}

// InPlace reports whether the file is still at the path where it was opened. If
// not, others draw from another file: discard the last token, and open it again.
func (c *Counter) InPlace() (bool, error) { return fsx.Names(c.file.path, c.file.id) }

// Close closes the file, after waiting for any sync that the Counter has begun.
func (c *Counter) Close() error {
	c.renewing.Lock()
	defer c.renewing.Unlock()
	return c.file.mapping.Close()
}
