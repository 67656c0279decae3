package fsx

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"path/filepath"
	"sync"
	"unicode/utf16"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/windows"
)

// notifier stands in for fsnotify's watcher. In v1.10.1 that closes a handle twice
// if an event is on its way when a watch is removed. By then the handle can be an
// owner record's, and closing it would drop the kernel lock under a live holder.
type notifier struct {
	Events chan fsnotify.Event
	Errors chan error

	port handle

	mu      sync.Mutex
	closed  bool
	watches map[string]*changes
	reading map[*windows.Overlapped]*changes // keeps alive what the system may still write to
}

// changes is one watch. Windows watches a file through its directory.
type changes struct {
	path       string
	file       []byte // its name as records spell it; empty if path is a directory
	dir        handle
	overlapped windows.Overlapped
	records    [4 << 10]byte // here, it is aligned as the system requires
}

func newNotifier() (*notifier, error) {
	port, err := windows.CreateIoCompletionPort(windows.InvalidHandle, 0, 0, 1)
	if err != nil {
		return nil, err
	}
	n := &notifier{
		Events: make(chan fsnotify.Event), Errors: make(chan error), port: port,
		watches: map[string]*changes{}, reading: map[*windows.Overlapped]*changes{},
	}
	go n.run()
	return n, nil
}

// Add watches a path that is not being watched.
func (n *notifier) Add(path string) (err error) {
	c := &changes{path: path}
	how := opening{access: windows.FILE_LIST_DIRECTORY, options: windows.FILE_DIRECTORY_FILE, overlapped: true}
	c.dir, err = anywhere.open(path, how)
	if notDir(err) {
		c.file, _ = binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(filepath.Base(path))))
		c.dir, err = anywhere.open(filepath.Dir(path), how)
	}
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watches[path] = c
	_, err = windows.CreateIoCompletionPort(c.dir, n.port, 0, 0)
	if err == nil {
		err = n.read(c)
	}
	if err == nil && c.file != nil {
		_, err = anywhere.stat(path) // if it went just now, no event will come
	}
	if err != nil {
		n.drop(c)
	}
	return err
}

// Remove ends the watch on path.
func (n *notifier) Remove(path string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.watches[path]
	if c == nil {
		return fs.ErrNotExist
	}
	n.drop(c)
	return nil
}

// Close ends every watch. The channels close once the system has let go of them.
func (n *notifier) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	for _, c := range n.watches {
		n.drop(c)
	}
	return windows.PostQueuedCompletionStatus(n.port, 0, 0, nil)
}

// read needs n.mu.
func (n *notifier) read(c *changes) error {
	const filter = windows.FILE_NOTIFY_CHANGE_FILE_NAME | windows.FILE_NOTIFY_CHANGE_DIR_NAME
	err := windows.ReadDirectoryChanges(c.dir, &c.records[0], uint32(len(c.records)), false, filter, nil, &c.overlapped, 0)
	if err == nil {
		n.reading[&c.overlapped] = c
	}
	return err
}

// drop needs n.mu. It is the only place that closes a watch's handle.
func (n *notifier) drop(c *changes) {
	delete(n.watches, c.path)
	_ = windows.CancelIoEx(c.dir, nil) // fails if the read has just ended
	_ = windows.CloseHandle(c.dir)
}

func (n *notifier) run() {
	for done := false; !done; {
		var (
			size       uint32
			overlapped *windows.Overlapped
			event      fsnotify.Event
		)
		err := windows.GetQueuedCompletionStatus(n.port, &size, new(uintptr), &overlapped, windows.INFINITE)
		n.mu.Lock()
		c := n.reading[overlapped]
		delete(n.reading, overlapped)
		if c != nil && n.watches[c.path] == c {
			if err == nil && c.concerned(size) {
				event = fsnotify.Event{Name: c.path, Op: fsnotify.Write}
			}
			if err != nil || n.read(c) != nil {
				n.drop(c)
				event = fsnotify.Event{Name: c.path, Op: fsnotify.Remove}
			}
		}
		done = n.closed && len(n.reading) == 0
		n.mu.Unlock()
		if event.Name != "" {
			n.Events <- event
		}
	}
	_ = windows.CloseHandle(n.port)
	close(n.Events)
	close(n.Errors)
}

// concerned reports whether the records just read may be about c's path. There are
// none after an overflow.
func (c *changes) concerned(size uint32) bool {
	return size == 0 || bytes.Contains(c.records[:size], c.file)
}
