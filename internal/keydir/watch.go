package keydir

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/wake"
)

// Watch is what one sleeper waits for: files that may go, and processes that may
// end. It must be stopped.
type Watch struct {
	root    *Root
	files   *Files // the sleeping request's; nil for Notify
	woken   chan struct{}
	notify  chan<- struct{}
	stops   []func()
	partial bool // something has no event, so the sleeper must poll
}

// NewWatch returns a watch for the request that has the files f.
func NewWatch(f *Files) *Watch {
	woken := wake.New()
	return &Watch{root: f.root, files: f, woken: woken, notify: woken}
}

// Ticket watches for e's ticket to go, or its process to end. The entry must have
// been found alive. Ticket reports false if the ticket is gone already.
func (w *Watch) Ticket(e *Entry) bool {
	if there := w.file(w.files.Path(e.Ticket)); !there {
		return false
	}
	w.exit(e)
	return true
}

// Directory is Ticket for any entries, by one watch on the key's whole directory, so that
// any change there wakes the sleeper. A lock file can be watched in no other way, as it
// shares its inode, and so its watch, with all of its owner's.
func (w *Watch) Directory(entries ...*Entry) bool {
	// This look only spares a watch. Those below find a removal that came before it.
	if w.gone(entries[0]) {
		return false
	}
	if there := w.file(w.files.Path("")); !there {
		return false
	}
	w.files.bell.Want()
	watched := map[string]bool{}
	for _, e := range entries {
		if w.gone(e) || w.released(e) {
			return false
		}
		if !watched[e.Owner] {
			watched[e.Owner] = true
			w.exit(e)
		}
	}
	return true
}

func (w *Watch) gone(e *Entry) bool { return isGone(w.files.Path(cmp.Or(e.Lock, e.Ticket))) }

// released reports whether e has left, perhaps leaving its lock file idle, for
// which there is no event. The sleeper must have added to the key's wants first. A release
// sets its mark and then reads those, so one of the two sees the other.
func (w *Watch) released(e *Entry) bool {
	table := w.files.session.marks
	return !w.files.deaf && (table.Finished(e.mark) || e.Lock != "" && table.IsSet(e.mark))
}

// Interval returns how long to sleep before looking anyway, if nothing has changed
// since the given time. It is short only if some event is not to be had.
func (w *Watch) Interval(since time.Time) time.Duration {
	const shortestPoll, longestPoll = time.Millisecond, 100 * time.Millisecond
	if !w.partial {
		return LookEvery // Events can still be lost.
	}
	return min(shortestPoll+time.Since(since)/8, longestPoll)
}

// Sleep returns at the first event or after limit, and reports which.
func (w *Watch) Sleep(ctx context.Context, limit time.Duration) (woken bool, err error) {
	seam.Sleep()
	return wake.Sleep(ctx, w.woken, limit)
}

// Stop ends the watch.
func (w *Watch) Stop() {
	for _, stop := range w.stops {
		stop()
	}
	// A watch that was armed during or after Close has opened the watchers again.
	if w.root.isClosed() {
		_ = w.root.closeWatchers()
	}
}

// file watches a file or a directory. It reports false if that is gone.
func (w *Watch) file(path string) bool {
	stop, err := w.root.watcher.Watch(path, w.notify)
	if fsx.IsGone(err) {
		return false
	}
	w.add(stop, err == nil)
	return true
}

func (w *Watch) exit(e *Entry) { w.afterExit(e, func() { wake.Send(w.notify) }) }

func (w *Watch) afterExit(e *Entry, f func()) {
	if e.process.IsSelf() {
		return
	}
	stop, ok := w.root.exits.AfterFunc(*e.process, f)
	if !ok {
		stop, ok = w.root.exits.AfterFunc(e.process.Heir(), f)
	}
	w.add(stop, ok)
}

func (w *Watch) add(stop func(), ok bool) {
	if ok {
		w.stops = append(w.stops, stop)
	} else {
		w.partial = true
	}
}

// Notify implements store.Notifier.
func (r *Root) Notify(key string, c chan<- struct{}) (stop func(), reliable bool) {
	if r.isClosed() {
		return func() {}, false
	}
	w := &Watch{root: r, notify: c}
	name, _ := filename.EncodeKey(key)
	keys := filepath.Join(r.path, keysName)
	dir := filepath.Join(keys, name)
	if watched := w.file(dir); !watched {
		// Wait for the key's directory to appear. If it just has, that event is lost.
		watched = w.file(keys)
		if !watched || !isGone(dir) {
			w.partial = true
		}
	}
	err := r.inspectKey(context.Background(), key, func(k *Key) error {
		all, err := k.List()
		l := all.active(k.tree.marks, AnyMode)
		if len(l.Holders) < len(all.Holders) {
			w.partial = true // An idle lock file can become a holder's with no event.
		}
		for _, e := range k.living(append(l.Holders, l.Waiters...)) {
			w.exit(e)
		}
		return err
	})
	return w.Stop, err == nil && !w.partial
}
