package keydir

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// Status implements [store.Store]. It shows the waiters that have a ticket.
func (r *Root) Status(ctx context.Context, key string) (st store.Status, err error) {
	const shortestPause, longestPause = 100 * time.Microsecond, 20 * time.Millisecond
	err = r.inspectKey(ctx, key, func(k *Key) error {
		// A claim that is about to be withdrawn looks like a holder. Where that
		// shows, as a conflict between holders, give it a moment.
		for pause := shortestPause; ; pause *= 2 {
			l, err := k.listActive()
			if err != nil {
				return err
			}
			holders := k.living(l.Holders)
			// One that is left out may be a waiter that has just taken back the lock file
			// it had prepared. A second listing shows it as a waiter.
			unsure := len(holders) < len(l.Holders) && pause == shortestPause
			if !unsure && !conflict(holders) || pause > longestPause {
				st = k.Describe(append(holders, l.Waiters...))
				return nil
			}
			time.Sleep(pause)
		}
	})
	return st, err
}

// conflict reports whether not all of holders can really hold the key.
func conflict(holders []*Entry) bool {
	holders = slices.DeleteFunc(slices.Clone(holders), func(e *Entry) bool { return e.Mode == store.Upgrade })
	for i, e := range holders {
		if store.Blockers(e.Mode, holders[:i], ModeOf) != nil {
			return true
		}
	}
	return false
}

// IsHeld implements [store.Prober].
func (r *Root) IsHeld(ctx context.Context, key string) (held bool, err error) {
	err = r.inspectKey(ctx, key, func(k *Key) error {
		l, err := k.listActive()
		held = slices.ContainsFunc(l.Holders, k.lives)
		return err
	})
	return held, err
}

// Describe returns the status that entries add up to, leaving out the dead. The
// waiters among them must be in order.
func (k *Key) Describe(entries []*Entry) store.Status {
	var holders, waiters []store.Party
	for _, e := range entries {
		p, there := k.describe(e)
		switch {
		case !there:
		case e.Lock == "":
			waiters = append(waiters, p)
		default:
			holders = append(holders, p)
		}
	}
	return store.NewStatus(holders, waiters)
}

func (k *Key) describe(e *Entry) (p store.Party, there bool) {
	if !k.lives(e) {
		return p, false
	}
	n, err := readNote(k.dir, e.note)
	if errors.Is(err, fs.ErrNotExist) && isGone(k.dir.Join(cmp.Or(e.Lock, e.Ticket))) {
		return p, false // It has just left, and would show without its label.
	}
	process := e.process
	p = party(e, process, n)
	if e.Lock != "" {
		p.Granted = k.granted(e, n)
	}
	if e.Lock == "" || process.IsSelf() || process.Find() != staleness.Ended {
		return p, true
	}
	// The holder's process has ended. Either a descendant keeps the key, or the
	// holder has died or left since it was examined.
	_, verdict, err := k.probe(e)
	if verdict != alive || isGone(k.dir.Join(e.Lock)) {
		return p, false
	}
	p.Orphaned = err == nil // A probe that failed shows no descendant.
	p.ChildPID = process.Descendant(k.dir, e.Lock)
	return p, true
}

func party(e *Entry, process *staleness.Process, n note) store.Party {
	return store.Party{
		PID: process.PID, Program: process.Program, Label: n.label,
		Mode: e.Mode, Since: e.Arrival.Time(), Rank: e.Place.Rank,
		Foreign: process.PID != 0 && process.Namespace != staleness.Self().Namespace,
	}
}

// Keys implements [store.Store].
func (r *Root) Keys(ctx context.Context) (keys []string, err error) {
	collect := func(k *Key) error {
		key, err := k.keyInUse()
		if key != "" {
			keys = append(keys, key)
		}
		return err
	}
	err = r.inspect(ctx, func(t *tree) error {
		names, err := listIfThere(t.keys)
		if err != nil {
			return err
		}
		for _, name := range names {
			if !filename.IsKey(name) {
				continue
			}
			// A stray file with a key's name is no directory, and so counts as gone.
			if err := t.inspectKey(name, collect); err != nil && !fsx.IsGone(err) {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	})
	slices.Sort(keys)
	return keys, err
}

// keyInUse returns the key whose directory this is, if a live request has it.
func (k *Key) keyInUse() (string, error) {
	l, err := k.listActive()
	for _, e := range append(l.Holders, l.Waiters...) {
		if !k.lives(e) {
			continue
		}
		if key, spelled := filename.DecodeKey(k.name); spelled {
			return key, nil
		}
		if n, _ := readNote(k.dir, e.note); n.key != "" {
			return n.key, nil
		}
	}
	return "", err
}
