package keydir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/lockdir/lockdir/internal/errs"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// graceMargin is added to a holder's grace. It covers the time in which the holder
// learns of the break, and that in which it releases.
const graceMargin = 2 * time.Second

// Break implements [store.Breaker]. It removes the holders' files, and they learn of
// that at their next audit.
//
// A holder that has a grace is told through its note instead, and keeps its files
// until it releases, dies or runs out of time. Break waits for that. If Break itself
// is cut short, the holder stops all the same, and the key is free when it has.
func (r *Root) Break(ctx context.Context, key string) (evicted []store.Party, err error) {
	if r.readOnly {
		return nil, ErrReadOnly
	}
	err = r.inspectKey(ctx, key, func(k *Key) error {
		k.tree.marksFlag = os.O_RDWR // It has to wake the first waiter.
		l, err := k.listActive()
		if err != nil {
			return err
		}
		evicted = k.Describe(l.Holders).Holders
		return k.evict(ctx, l.Holders)
	})
	if err != nil {
		return nil, err
	}
	return evicted, nil
}

func (k *Key) evict(ctx context.Context, holders []*Entry) error {
	var failures []error
	var stopping []*Entry
	var longest time.Duration
	for _, e := range holders {
		n, _ := readNote(k.dir, e.note)
		if n.grace <= 0 {
			failures = append(failures, k.remove(e, e.Mode.Writes()))
			continue
		}
		if err := k.tellToStop(e); err != nil {
			failures = append(failures, err)
			continue
		}
		stopping = append(stopping, e)
		longest = max(longest, n.grace)
	}
	deadline := time.Now().Add(longest).Add(graceMargin)
	for _, e := range stopping {
		if err := k.awaitEnd(ctx, e, deadline); err != nil {
			return err
		}
		failures = append(failures, k.remove(e, e.Mode.Writes()))
	}
	return errors.Join(failures...)
}

func (k *Key) tellToStop(e *Entry) error {
	if n, _ := readNote(k.dir, e.note); n.broken {
		return nil
	}
	f, err := k.dir.Open(e.note, os.O_RDWR)
	if err != nil {
		return errs.Unless(fs.ErrNotExist, err) // If the note is gone, so is its holder.
	}
	_, err = f.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = f.WriteString(brokenLine)
	}
	return errors.Join(err, f.Close())
}

// awaitEnd returns when the holder e has released or died, or at the deadline. It
// polls, since a break is rare and its wait is short.
func (k *Key) awaitEnd(ctx context.Context, e *Entry, deadline time.Time) error {
	const interval = 20 * time.Millisecond
	for time.Now().Before(deadline) {
		if _, verdict, _ := k.probe(e); verdict != alive {
			return nil
		}
		// The holder may have rewritten its note just as it was told.
		if err := k.tellToStop(e); err != nil {
			return err
		}
		if _, err := wake.Sleep(ctx, nil, interval); err != nil {
			return err
		}
	}
	return nil
}
