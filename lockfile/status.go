package lockfile

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

func (s *Store) inspectKey(ctx context.Context, key string, look func(*tree, *fsx.Dir) error) error {
	if err := store.CheckKey(key); err != nil {
		return err
	}
	name, _ := fsx.EncodeName(key)
	return s.inspect(ctx, func(t *tree) error {
		return t.inspectKey(name, func(dir *fsx.Dir) error { return look(t, dir) })
	})
}

// Status implements [store.Store]. It shows the waiters that have a ticket.
func (s *Store) Status(ctx context.Context, key string) (st store.Status, err error) {
	err = s.inspectKey(ctx, key, func(t *tree, dir *fsx.Dir) error {
		// A claim that is about to be withdrawn looks like a holder. Where that
		// shows, give it a moment.
		for pause := 100 * time.Microsecond; ; pause *= 2 {
			l, err := list(dir)
			if err != nil {
				return err
			}
			l.holders = t.living(dir, l.holders)
			if !conflict(l.holders) || pause > 20*time.Millisecond {
				st = t.describe(dir, append(l.holders, l.waiters...))
				return nil
			}
			time.Sleep(pause)
		}
	})
	return st, err
}

// IsHeld implements [store.Prober].
func (s *Store) IsHeld(ctx context.Context, key string) (held bool, err error) {
	err = s.inspectKey(ctx, key, func(t *tree, dir *fsx.Dir) error {
		l, err := list(dir)
		held = slices.ContainsFunc(l.holders, func(e *Entry) bool { return t.lives(dir, e) })
		return err
	})
	return held, err
}

// conflict reports whether not all of holders can really hold the key.
func conflict(holders []*Entry) bool {
	holders = slices.DeleteFunc(slices.Clone(holders), func(e *Entry) bool { return e.mode == store.Upgrade })
	for i, e := range holders {
		if store.Blockers(e.mode, holders[:i], modeOf) != nil {
			return true
		}
	}
	return false
}

// living returns the entries that are not known to be dead or gone.
func (t *tree) living(dir *fsx.Dir, entries []*Entry) []*Entry {
	return slices.DeleteFunc(entries, func(e *Entry) bool { return !t.lives(dir, e) })
}

func (t *tree) lives(dir *fsx.Dir, e *Entry) bool {
	verdict, _ := t.examine(dir, e)
	return verdict == alive
}

// describe returns the status that holders and waiters, in order, add up to.
func (t *tree) describe(dir *fsx.Dir, entries []*Entry) store.Status {
	var holders, waiters []store.Party
	for _, e := range t.living(dir, entries) {
		p := store.Party{
			PID: e.process.PID, Program: e.process.Program, Mode: e.mode, Since: e.arrival.Time(), Rank: e.Place.Rank,
			Foreign: e.process.PID != 0 && e.process.Namespace != staleness.Self().Namespace,
		}
		n, err := readNote(dir, e)
		if errors.Is(err, fs.ErrNotExist) && isGone(dir.Join(cmp.Or(e.lock, e.ticket))) {
			continue // it has just left, and would show without its label
		}
		if p.Label = n.label; e.lock == "" {
			waiters = append(waiters, p)
			continue
		}
		if !e.process.IsSelf() && e.process.Find() == staleness.Ended {
			_, dead, err := staleness.ExamineLink(dir, e.lock, t.owners, e.owner)
			if dead || isGone(dir.Join(e.lock)) {
				continue // it has just died or left
			}
			p.Orphaned = err == nil // a probe that failed shows no child
			p.ChildPID = e.process.Descendant(dir, e.lock)
		}
		holders = append(holders, p)
	}
	return store.NewStatus(holders, waiters)
}

func readNote(dir *fsx.Dir, e *Entry) (note, error) {
	if e.note == "" {
		return note{}, nil
	}
	text, err := dir.ReadFile(e.note, maxNote)
	return parseNote(string(text)), err
}

// Keys implements [store.Store].
func (s *Store) Keys(ctx context.Context) (keys []string, err error) {
	err = s.inspect(ctx, func(t *tree) error {
		names, err := listIfThere(t.keys)
		for _, name := range names {
			if err == nil && fsx.IsName(name) {
				err = t.inspectKey(name, func(dir *fsx.Dir) error {
					key, err := t.keyInUse(dir, name)
					if key != "" {
						keys = append(keys, key)
					}
					return err
				})
			}
			if fsx.IsGone(err) {
				err = ctx.Err() // a stray file
			}
		}
		return err
	})
	slices.Sort(keys)
	return keys, err
}

func listIfThere(dir *fsx.Dir) ([]string, error) {
	if dir == nil {
		return nil, nil
	}
	names, err := dir.List()
	return names, unless(fs.ErrNotExist, err)
}

// keyInUse returns the key whose directory this is, if a live request has it.
func (t *tree) keyInUse(dir *fsx.Dir, name string) (string, error) {
	l, err := list(dir)
	for _, e := range append(l.holders, l.waiters...) {
		if !t.lives(dir, e) {
			continue
		}
		if key, spelled := fsx.DecodeName(name); spelled {
			return key, nil
		}
		if n, _ := readNote(dir, e); n.key != "" {
			return n.key, nil
		}
	}
	return "", err
}

// Break implements [store.Breaker]. Holders in other processes learn of it at
// their next audit.
func (s *Store) Break(ctx context.Context, key string) (evicted []store.Party, err error) {
	if s.readOnly {
		return nil, ErrReadOnly
	}
	err = s.inspectKey(ctx, key, func(t *tree, dir *fsx.Dir) error {
		l, err := list(dir)
		evicted = t.describe(dir, slices.Clone(l.holders)).Holders
		for _, e := range l.holders {
			err = errors.Join(err, remove(dir, e))
		}
		return err
	})
	s.audit()
	if err != nil {
		return nil, err
	}
	return evicted, nil
}

// Busy returns the [store.BusyError] that names whom the claim met in view. If
// holders are in the way, it does not go to the expense of naming waiters.
func (c *Claim) Busy(view View) error {
	busy := &store.BusyError{}
	inTheWay := slices.DeleteFunc(view.ahead, func(e *Entry) bool {
		return !c.req.Mode.WaitsFor(e.mode) || view.Held && e.lock == ""
	})
	_ = c.visit(func(dir *keyDir) error { // it is busy even if we cannot say with whom
		busy.InTheWay = c.trace.home.describe(dir.Dir, inTheWay)
		return nil
	})
	return busy
}
