package fsx

import (
	"errors"
	"io/fs"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// notifier stands in for fsnotify's watcher. That opens every entry of a watched
// directory, and in v1.10.1 can close a descriptor twice if a watch ends while an
// entry goes. This one opens only what is watched.
type notifier struct {
	Events chan fsnotify.Event
	Errors chan error

	queue int

	mu    sync.Mutex
	fds   map[string]int
	paths map[int]string
}

func newNotifier() (*notifier, error) {
	queue, err := unix.Kqueue() // children do not inherit one
	if err != nil {
		return nil, err
	}
	n := &notifier{
		Events: make(chan fsnotify.Event), Errors: make(chan error), queue: queue,
		fds: map[string]int{}, paths: map[int]string{},
	}
	if err := n.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD}); err != nil {
		return nil, errors.Join(err, unix.Close(queue))
	}
	go n.run()
	return n, nil
}

func (n *notifier) change(e unix.Kevent_t) error {
	_, err := unix.Kevent(n.queue, []unix.Kevent_t{e}, nil, nil)
	return err
}

// Add watches a path that is not being watched.
func (n *notifier) Add(path string) error {
	fd, err := unix.Open(path, unix.O_EVTONLY|unix.O_NONBLOCK|openFlags, 0)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	err = n.change(unix.Kevent_t{
		Ident: uint64(fd), Filter: unix.EVFILT_VNODE, Flags: unix.EV_ADD | unix.EV_CLEAR,
		Fflags: unix.NOTE_WRITE | unix.NOTE_DELETE | unix.NOTE_RENAME,
	})
	if err == nil {
		_, err = anywhere.stat(path) // if it went just now, no event will come
	}
	if err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	n.fds[path], n.paths[fd] = fd, path
	return nil
}

// Remove ends the watch on path.
func (n *notifier) Remove(path string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	fd, ok := n.fds[path]
	if !ok {
		return fs.ErrNotExist
	}
	delete(n.fds, path)
	delete(n.paths, fd)
	return unix.Close(fd)
}

// Close makes run end every watch and close the channels.
func (n *notifier) Close() error {
	return n.change(unix.Kevent_t{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER})
}

func (n *notifier) run() {
	got := make([]unix.Kevent_t, 1)
	for got[0].Filter != unix.EVFILT_USER {
		if _, err := unix.Kevent(n.queue, nil, got, nil); err != nil {
			continue // interrupted by a signal
		}
		n.mu.Lock()
		path, ok := n.paths[int(got[0].Ident)] // if that is another watch's by now, it costs one look
		n.mu.Unlock()
		if ok {
			n.Events <- fsnotify.Event{Name: path, Op: fsnotify.Write}
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for fd := range n.paths {
		_ = unix.Close(fd)
	}
	_ = unix.Close(n.queue)
	close(n.Events)
	close(n.Errors)
}
