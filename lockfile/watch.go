package lockfile

import (
	"context"
	"path/filepath"

	"github.com/lockdir/lockdir/fsx"
)

// watches is what one sleeper has armed.
type watches struct {
	store   *Store
	c       chan<- struct{}
	stops   []func()
	partial bool // something has no event, so the sleeper must poll
}

// file watches a file or a directory. It returns false if that is gone.
func (w *watches) file(path string) bool {
	stop, err := w.store.watcher.Watch(path, w.c)
	if fsx.IsGone(err) {
		return false
	}
	w.add(stop, err == nil)
	return true
}

// exit watches the process of an entry that was found alive.
func (w *watches) exit(e *Entry) {
	if e.process.IsSelf() {
		return
	}
	stop, ok := w.store.exits.Watch(*e.process, w.c)
	if !ok {
		stop, ok = w.store.exits.Watch(e.process.Heir(), w.c)
	}
	w.add(stop, ok)
}

func (w *watches) add(stop func(), ok bool) {
	if ok {
		w.stops = append(w.stops, stop)
	} else {
		w.partial = true
	}
}

func (w *watches) stop() {
	for _, stop := range w.stops {
		stop()
	}
}

// Notify implements [store.Notifier].
func (s *Store) Notify(key string, c chan<- struct{}) (stop func(), reliable bool) {
	if !s.join() {
		return func() {}, false
	}
	w := &watches{store: s, c: c}
	name, _ := fsx.EncodeName(key)
	keys := filepath.Join(s.path, keysName)
	if path := filepath.Join(keys, name); !w.file(path) {
		// Wait for it to appear, unless it just has.
		w.partial = !w.file(keys) || !isGone(path) || w.partial
	}
	err := s.inspectKey(context.Background(), key, func(t *tree, dir *fsx.Dir) error {
		l, err := list(dir)
		for _, e := range t.living(dir, append(l.holders, l.waiters...)) {
			w.exit(e)
		}
		return err
	})
	return func() { w.stop(); _ = s.leave() }, err == nil && !w.partial
}
