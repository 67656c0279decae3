package fsx

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/wake"
)

// Watcher wakes sleepers when files change. A user has few inotify instances,
// so all Watchers of a process share one fsnotify watcher, made at the first
// Watch and closed with the last of them. The zero value is ready for use.
type Watcher struct {
	joined bool // guarded by hub.control
}

var hub struct {
	// control orders the calls into fsnotify. They can wait for events to be
	// drained, so drain must never need it.
	control sync.Mutex
	events  *notifier
	drained chan struct{}
	users   int
	retryAt time.Time // when to ask again for a watcher that was refused

	mu      sync.Mutex
	watches map[string]*watch
}

// watch counts the sleepers on one path, which fsnotify does not.
type watch struct {
	id       FileID // zero once the file is known to be gone
	sleepers wake.Set
}

var errNoEvents = errors.New("file events are not available")

// Watch sends on c, without blocking, when the file at an absolute path is
// removed or, if it is a directory, gains or loses an entry. It may send at
// other times too, and events can be lost, so look again after Watch returns
// and now and then after that.
//
// It fails with [fs.ErrNotExist] if the file is already gone. After any other
// error there will be no events, and the caller has to poll.
//
// Do not watch a file that has other hard links: they all share one watch.
func (w *Watcher) Watch(path string, c chan<- struct{}) (stop func(), err error) {
	path = filepath.Clean(path) // as events will spell it
	info, err := Stat(path)
	if err != nil {
		return nil, err
	}
	if stop := seam.Watched(path, c); stop != nil {
		return stop, nil
	}
	hub.control.Lock()
	defer hub.control.Unlock()
	if err := anywhere.do(seam.Watch, path, w.join); err != nil {
		return nil, err
	}

	hub.mu.Lock()
	entry, watched := hub.watches[path]
	if !watched {
		entry = &watch{sleepers: wake.Set{}}
		hub.watches[path] = entry
	}
	current := entry.id == info.ID
	if !current {
		entry.sleepers.Send() // they sleep on a file that is gone
	}
	entry.id = info.ID
	entry.sleepers.Add(c)
	hub.mu.Unlock()

	if !current {
		if watched {
			_ = hub.events.Remove(path) // fsnotify can panic if a watched path is added again
		}
		if err := hub.events.Add(path); err != nil {
			hub.mu.Lock()
			entry.id = FileID{}
			hub.mu.Unlock()
			unwatch(path, entry, c)
			return nil, &fs.PathError{Op: string(seam.Watch), Path: path, Err: err}
		}
	}
	return func() {
		hub.control.Lock()
		defer hub.control.Unlock()
		unwatch(path, entry, c)
	}, nil
}

// unwatch needs hub.control.
func unwatch(path string, entry *watch, c chan<- struct{}) {
	hub.mu.Lock()
	entry.sleepers.Remove(c)
	last := len(entry.sleepers) == 0 && hub.watches[path] == entry
	if last {
		delete(hub.watches, path)
	}
	hub.mu.Unlock()
	if last {
		_ = hub.events.Remove(path) // fails if the file took its watch with it
	}
}

// join needs hub.control.
func (w *Watcher) join() error {
	if hub.events == nil {
		if !hasEvents || time.Now().Before(hub.retryAt) {
			return errNoEvents
		}
		events, err := newNotifier()
		if err != nil {
			hub.retryAt = time.Now().Add(time.Second)
			return err
		}
		hub.events, hub.drained, hub.watches = events, make(chan struct{}), map[string]*watch{}
		go drain(events, hub.drained)
	}
	if !w.joined {
		w.joined = true
		hub.users++
	}
	return nil
}

// Close lets go of the shared watcher. A later Watch takes it up again.
func (w *Watcher) Close() error {
	hub.control.Lock()
	defer hub.control.Unlock()
	if !w.joined {
		return nil
	}
	w.joined = false
	hub.users--
	if hub.users > 0 {
		return nil
	}
	err := hub.events.Close()
	<-hub.drained
	hub.events, hub.watches = nil, nil
	return err
}

// drain reads both channels until both are closed, as fsnotify requires.
func drain(from *notifier, done chan<- struct{}) {
	defer close(done)
	events, errs := from.Events, from.Errors
	for events != nil || errs != nil {
		select {
		case event, ok := <-events:
			if ok {
				deliver(event)
			} else {
				events = nil
			}
		case _, ok := <-errs:
			if ok {
				wakeAll() // events were lost
			} else {
				errs = nil
			}
		}
	}
}

func deliver(event fsnotify.Event) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	// Any event counts for the file itself: unlinked while open, it reports
	// only Chmod.
	if entry := hub.watches[event.Name]; entry != nil {
		if event.Has(fsnotify.Remove | fsnotify.Rename) {
			entry.id = FileID{}
		}
		entry.sleepers.Send()
	}
	if event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) {
		if entry := hub.watches[filepath.Dir(event.Name)]; entry != nil {
			entry.sleepers.Send()
		}
	}
}

func wakeAll() {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for _, entry := range hub.watches {
		entry.sleepers.Send()
	}
}
