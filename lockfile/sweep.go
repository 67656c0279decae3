package lockfile

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// sweeper removes what is dead or idle. All that it does is safe while others
// work in the directory.
type sweeper struct {
	*tree
	ctx     context.Context
	home    *home // nil for a thorough sweep
	removed store.Pruned
	err     error // the first thing that could not be read or removed
}

// Prune implements [store.Pruner]. Files that are not lockdir's stay, and so do
// those that belong to another user in a sticky directory.
func (s *Store) Prune(ctx context.Context) (removed store.Pruned, err error) {
	if s.readOnly {
		return removed, ErrReadOnly
	}
	err = s.inspect(ctx, func(t *tree) error {
		w := &sweeper{tree: t, ctx: ctx}
		w.run()
		removed = w.removed
		return errors.Join(w.err, ctx.Err())
	})
	return removed, err
}

// sweep is a prune that takes samples, so that it costs little however large the
// directory is. It goes on while it finds garbage, which therefore cannot grow
// faster than it is removed.
func (h *home) sweep() {
	if h.sweeping.TryLock() {
		defer h.sweeping.Unlock()
		(&sweeper{tree: h.tree, ctx: context.Background(), home: h}).run()
	}
}

func (w *sweeper) run() {
	w.each(w.keys, w.key)
	w.each(w.owners, w.owner)
	w.each(w.root, func(string) bool { return false })
}

// each offers the entries of dir to sweep, which reports whether it found garbage.
func (w *sweeper) each(dir *fsx.Dir, sweep func(name string) bool) {
	if w.home != nil && !dir.DueForSweep(w.home.intN) {
		return
	}
	names, err := listIfThere(dir)
	w.note(err)
	names = slices.DeleteFunc(names, func(name string) bool { return dir.RemoveTemp(name) })
	sample(w, names, sweep)
}

func sample[T any](w *sweeper, items []T, sweep func(T) bool) {
	const patience, most = 4, 256
	for i, misses := 0, 0; i < len(items) && w.ctx.Err() == nil; i++ {
		if w.home != nil {
			if misses > patience+i/2 || i == most {
				return
			}
			j := i + int(w.home.intN(int64(len(items)-i)))
			items[i], items[j] = items[j], items[i]
		}
		if !sweep(items[i]) {
			misses++
		}
	}
}

func (w *sweeper) key(name string) (garbage bool) {
	if !fsx.IsName(name) {
		return false
	}
	idle := w.home == nil || !w.home.keeps(name)
	if idle && w.keys.RemoveDir(name) == nil {
		w.removed.Keys++
		return true
	}
	w.note(w.inspectKey(name, func(dir *fsx.Dir) error {
		l, err := list(dir)
		sample(w, slices.Concat(l.holders, l.waiters, l.others), func(e *Entry) bool {
			verdict, _ := w.examine(dir, e)
			// A waiter that has left since the listing, and closed its store, looks dead too.
			if verdict != dead || isGone(dir.Join(cmp.Or(e.lock, e.ticket, e.note))) || !w.note(remove(dir, e)) {
				return false
			}
			w.removed.Requests++
			garbage = true
			return true
		})
		return err
	}))
	if garbage && idle && w.keys.RemoveDir(name) == nil {
		w.removed.Keys++
	}
	return garbage
}

func (w *sweeper) owner(name string) (garbage bool) {
	if !staleness.IsOwnerName(name) || name == w.self {
		return false
	}
	removed, err := staleness.RemoveDead(w.owners, name)
	w.note(err)
	if !removed {
		return false
	}
	w.removed.Owners++
	return true
}

// note reports whether err is nil, and keeps it unless it is to be expected.
func (w *sweeper) note(err error) bool {
	if err != nil && w.err == nil && !fsx.IsGone(err) && !errors.Is(err, fs.ErrPermission) {
		w.err = err
	}
	return err == nil
}
