package keydir

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/leftover"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

// sweeper removes what is dead or idle. All that it does is safe while others
// work in the directory.
type sweeper struct {
	*tree
	ctx     context.Context
	session *session // whose sample this is; nil for a prune, which takes everything
	removed store.Pruned
	err     error // the first thing that could not be read or removed

	keysInAll, keysSeen int
	recorded            []recordedKey // the keys seen that have a record of abandoned work
}

// Prune implements [store.Pruner]. Files that are not lockdir's stay, and so do
// those that belong to another user in a sticky directory.
func (r *Root) Prune(ctx context.Context) (removed store.Pruned, err error) {
	if r.readOnly {
		return removed, ErrReadOnly
	}
	err = r.inspect(ctx, func(t *tree) error {
		t.marksFlag = os.O_RDWR // The marks of the dead are garbage too.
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
func (s *session) sweep() {
	if !s.sweeping.TryLock() {
		return // One sweep at a time is enough.
	}
	defer s.sweeping.Unlock()
	w := &sweeper{tree: s.tree, ctx: context.Background(), session: s}
	w.run()
}

func (w *sweeper) run() {
	w.keysInAll = w.each(w.keys, w.key)
	w.boundRecords()
	w.each(w.owners, w.owner)
	w.each(w.root, func(string) bool { return false }) // Only temporary files are garbage here.
}

// each offers the entries of dir to sweep, which reports whether it found garbage. It
// returns how many entries there were to offer.
func (w *sweeper) each(dir *fsx.Dir, sweep func(name string) bool) int {
	if w.session != nil && !leftover.SweepIsDue(dir, w.session.intN) {
		return 0
	}
	names, err := listIfThere(dir)
	w.note(err)
	names = slices.DeleteFunc(names, func(name string) bool { return leftover.RemoveTemp(dir, name) })
	sample(w, names, sweep)
	return len(names)
}

// sample offers items to sweep. A prune offers them all. A sweep picks them at random,
// and stops once most of those that it picked were no garbage.
func sample[T any](w *sweeper, items []T, sweep func(T) bool) {
	const freeMisses, most = 4, 256
	misses := 0
	for i := 0; i < len(items) && w.ctx.Err() == nil; i++ {
		if w.session != nil {
			if misses > freeMisses+i/2 || i == most {
				return
			}
			j := i + int(w.session.intN(int64(len(items)-i)))
			items[i], items[j] = items[j], items[i]
		}
		if !sweep(items[i]) {
			misses++
		}
	}
}

func (w *sweeper) key(name string) (garbage bool) {
	if !filename.IsKey(name) {
		return false
	}
	w.keysSeen++
	if w.removeEmpty(name) {
		return true
	}
	before := w.removed.Requests
	w.note(w.inspectKey(name, func(k *Key) error {
		l, err := k.List()
		sample(w, slices.Concat(l.Holders, l.Waiters, l.others), func(e *Entry) bool { return w.entry(k, e) })
		if n := len(k.records); n > 0 {
			w.recorded = append(w.recorded, recordedKey{name, k.records[n-1].Arrival})
		}
		return err
	}))
	if w.removed.Requests == before {
		return false
	}
	w.removeEmpty(name)
	return true
}

// removeEmpty removes a key's directory if it is empty, and reports whether it did.
// It spares those that the session keeps for its next request.
func (w *sweeper) removeEmpty(name string) bool {
	if w.session != nil && w.session.keeps(name) {
		return false
	}
	if err := w.keys.RemoveDir(name); err != nil {
		return false
	}
	w.removed.Keys++
	return true
}

func (w *sweeper) entry(k *Key, e *Entry) (garbage bool) {
	if verdict, _ := k.examine(e); verdict != dead {
		return false
	}
	// A waiter that has left since the listing, and closed its store, looks dead too.
	if isGone(k.dir.Join(cmp.Or(e.Lock, e.Ticket, e.note))) {
		return false
	}
	err := k.removeDead(e)
	w.note(err)
	if err == nil {
		w.removed.Requests++
	}
	return err == nil
}

func (w *sweeper) owner(name string) (garbage bool) {
	if !filename.IsOwner(name) {
		return w.notice(name)
	}
	if name == w.self {
		return false
	}
	removed, err := staleness.RemoveDead(w.owners, name)
	w.note(err)
	if removed {
		w.removed.Owners++
	}
	return removed
}

// note keeps the first error, unless it is one to be expected.
func (w *sweeper) note(err error) {
	if w.err == nil && !fsx.IsGone(err) && !errors.Is(err, fs.ErrPermission) {
		w.err = err
	}
}

// recordedKey is a key's directory that has a record of abandoned work.
type recordedKey struct {
	name   string
	latest store.Arrival
}

// boundRecords forgets the oldest records, if too many keys have one. That takes a look
// at every key, which a sweep makes only if its sample suggests twice too many.
func (w *sweeper) boundRecords() {
	if w.session != nil {
		if len(w.recorded)*w.keysInAll > 2*store.KeysWithRecords*w.keysSeen {
			thorough := &sweeper{tree: w.tree, ctx: w.ctx}
			thorough.each(w.keys, thorough.key)
			thorough.boundRecords()
		}
		return
	}
	slices.SortFunc(w.recorded, func(a, b recordedKey) int { return cmp.Compare(a.latest, b.latest) })
	for _, old := range w.recorded[:max(len(w.recorded)-store.KeysWithRecords, 0)] {
		w.note(w.inspectKey(old.name, func(k *Key) error {
			l, err := k.List()
			newer := func(e *Entry) bool { return e.Arrival > old.latest }
			return errors.Join(err, k.forget(slices.DeleteFunc(l.records, newer)))
		}))
		w.removeEmpty(old.name)
	}
}
