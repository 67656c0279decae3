// Package flock takes the kernel lock on a user's file in the way that gofrs/flock and
// flock(1) do, so that it excludes them. It never waits: a call that blocks in the
// kernel cannot be cancelled, and would keep its thread and take the lock later.
package flock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
)

// Lock is a kernel lock that is held. Its methods are safe for concurrent use.
type Lock struct {
	path   string
	shared bool
	info   fs.FileInfo // identifies the file

	mu   sync.Mutex // guards file
	file *os.File   // nil after Unlock
}

// Try locks the file or directory at path, or fails with [fsx.ErrLocked]. It creates a
// missing file, and needs only the permission to read one that exists.
func Try(path string, shared bool) (*Lock, error) {
	for {
		l, err := lockOnce(path, shared)
		if err != nil {
			return nil, err
		}
		// The last holder may have deleted or replaced the file after it was opened
		// here. Whoever comes next would then lock another file, and not be kept out.
		current, err := l.Current()
		if current {
			return l, nil
		}
		if err := errors.Join(err, l.Unlock()); err != nil {
			return nil, err
		}
	}
}

func lockOnce(path string, shared bool) (*Lock, error) {
	// O_CREATE is refused for a directory, and for another user's file in /tmp.
	f, err := os.OpenFile(path, openFlags, 0)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = os.OpenFile(path, openFlags|os.O_CREATE, 0o666)
	}
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = seam.Before(seam.Lock, path, "")
	}
	if err == nil {
		err = lock(f, shared)
	}
	if err != nil {
		_ = f.Close() // Nothing was written.
		return nil, &fs.PathError{Op: "flock", Path: path, Err: err}
	}
	return &Lock{path: path, shared: shared, info: info, file: f}, nil
}

// Path returns the path that was locked.
func (l *Lock) Path() string { return l.path }

// Current reports whether the path still leads to the file that was locked.
func (l *Lock) Current() (bool, error) { return l.isAt(l.path) }

func (l *Lock) isAt(path string) (bool, error) {
	info, err := os.Stat(path)
	if fsx.IsGone(err) {
		return false, nil
	}
	return err == nil && os.SameFile(info, l.info), err
}

// Blocks reports whether l is still held, and would keep out a [Try] with these arguments.
func (l *Lock) Blocks(path string, shared bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil || (l.shared && shared) {
		return false
	}
	same, _ := l.isAt(path) // Try reports a path that cannot be used.
	return same
}

// Inheritable returns a second descriptor that shares the lock. See [fsx.Duplicate].
func (l *Lock) Inheritable() (*os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil, fs.ErrClosed
	}
	return fsx.Duplicate(l.file)
}

// Unlock drops the lock, also for the children that inherited it, and leaves the file
// where it is. It is safe to repeat.
func (l *Lock) Unlock() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil
	}
	f := l.file
	l.file = nil
	return errors.Join(unlock(f), f.Close())
}

// Describe says that the file at path is locked, and by whom if the system tells, in
// words that are safe to print on a terminal.
func Describe(path string) string {
	const most = 3
	text := fmt.Sprintf("the file %q is locked", path)
	pids := holders(path)
	if len(pids) == 0 {
		return text
	}
	var names []string
	for _, pid := range pids[:min(len(pids), most)] {
		names = append(names, "pid "+strconv.Itoa(pid))
	}
	text += " by " + strings.Join(names, ", ")
	if len(pids) > most {
		text += fmt.Sprintf(" and %d more", len(pids)-most)
	}
	return text
}
