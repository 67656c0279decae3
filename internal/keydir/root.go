// Package keydir is the lock directory on disk: the names of its files, what a
// listing of a key's directory means, which owners are dead, and removing what the
// dead have left. It decides no grant.
//
// A [Root] is the directory, known by its path. A [Key] is one key's open
// subdirectory, and an [Entry] is one request as a listing shows it. [Files] are
// the files that a request of this process has made.
package keydir

import (
	"context"
	"errors"
	"sync"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/staleness"
)

// ErrReadOnly means that a directory that was opened to look at was asked to change.
var ErrReadOnly = errors.New("the lock directory was opened read-only")

// Root is a lock directory. Its methods are those of a store, less Ask.
type Root struct {
	path     string
	readOnly bool
	watcher  fsx.Watcher
	exits    staleness.Exits

	// opening has room for one, who is opening a session or closing the Root. It is
	// no mutex, because opening takes file operations.
	opening chan struct{}

	mu      sync.Mutex // guards the two fields below, and is never held across I/O
	closed  bool
	session *session // nil before the first request
}

// Open returns the directory at path. A missing one is created, private to the user,
// unless readOnly is set. Nothing is written inside it before the first request.
func Open(path string, readOnly bool) (*Root, error) {
	if path == "" {
		return nil, errors.New("the lock directory's path is empty")
	}
	path, err := fsx.Resolve(path)
	if err == nil && !readOnly {
		err = fsx.MakePrivate(path)
	}
	if err != nil {
		return nil, err
	}
	r := &Root{path: path, readOnly: readOnly, opening: make(chan struct{}, 1)}
	// A wrong file system or format is reported now, and not at the first request.
	if err := r.inspect(context.Background(), func(*tree) error { return nil }); err != nil {
		return nil, err
	}
	return r, nil
}

// Dir returns the directory's absolute path, without symbolic links.
func (r *Root) Dir() string { return r.path }

// Close refuses new requests, and those that wait fail at their next look. Grants
// last until they are released, and the last release closes what is left.
func (r *Root) Close() error {
	r.opening <- struct{}{}
	r.mu.Lock()
	r.closed = true
	current := r.session
	r.mu.Unlock()
	<-r.opening

	var err error
	if current != nil {
		err = current.retire()
	}
	return errors.Join(err, r.closeWatchers())
}

func (r *Root) isClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

func (r *Root) closeWatchers() error {
	r.exits.Close()
	return r.watcher.Close()
}
