// Package fsx is the file-system layer under lockdir: directories that stay
// open, files that appear whole or not at all, kernel locks, shared mappings
// and change events. It knows nothing of the lock protocol and can be used
// alone.
//
// Errors are [*fs.PathError] values that wrap the system's error.
package fsx

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/lockdir/lockdir/internal/seam"
)

// Dir is an open directory. Its methods take the name of one entry, and never
// follow a symbolic link there. What it creates takes the permissions of the
// directory that [OpenDir] opened, whatever the umask.
//
// Once the directory has been removed, whatever would create an entry fails
// with [fs.ErrNotExist]. All methods but List and Close are safe for concurrent
// use.
type Dir struct {
	path   string
	handle handle
	access access
	closed bool

	listings uint64 //nolint:unused,nolintlint // on Linux
}

// anywhere resolves absolute paths.
var anywhere = &Dir{handle: noHandle}

// OpenDir opens the directory at path, which must not be a symbolic link
// itself. See [Resolve].
func OpenDir(path string) (*Dir, error) {
	d, err := anywhere.Sub(path)
	if err != nil {
		return nil, err
	}
	if err := d.do(seam.Stat, "", d.readAccess); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Path returns the path at which d was opened.
func (d *Dir) Path() string { return d.path }

// Join returns the path of one of d's entries.
func (d *Dir) Join(name string) string {
	if d.path == "" || name == "" {
		return d.path + name
	}
	return d.path + string(filepath.Separator) + name
}

// Close closes the directory.
func (d *Dir) Close() error {
	if d.closed {
		return &fs.PathError{Op: "close", Path: d.path, Err: fs.ErrClosed}
	}
	d.closed = true
	return d.close()
}

// do makes one operation. Every operation goes through here, and so through the
// seam.
func (d *Dir) do(op seam.Op, name string, call func() error) error {
	err := seam.Before(op, d.path, name)
	if d.closed {
		err = fs.ErrClosed // the handle may be somebody else's by now
	}
	if err == nil {
		err = persist(call)
	}
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if op == seam.Open {
		err = d.explainOpen(name, err)
	}
	return &fs.PathError{Op: string(op), Path: d.Join(name), Err: err}
}

// Sub opens a subdirectory.
func (d *Dir) Sub(name string) (*Dir, error) {
	var h handle
	err := d.do(seam.Open, name, func() (err error) {
		h, err = d.openDir(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Dir{path: d.Join(name), handle: h, access: d.access}, nil
}

// List returns the names in d, in no order. It is no snapshot: it returns every
// entry that exists from its start to its end, and may miss any other.
func (d *Dir) List() (names []string, err error) {
	err = d.do(seam.List, "", func() error {
		names, err = d.list()
		return err
	})
	if err != nil {
		return nil, err
	}
	return seam.Listed(d.path, names), nil
}

// Open opens an existing file with [os.O_RDONLY] or [os.O_RDWR]. Others can
// remove the file while it is open, on Windows too.
func (d *Dir) Open(name string, flag int) (f *os.File, err error) {
	err = d.do(seam.Open, name, func() error {
		f, err = d.openFile(name, flag)
		return err
	})
	return f, err
}

// ReadFile returns a file's content, cut off after limit bytes.
func (d *Dir) ReadFile(name string, limit int64) ([]byte, error) {
	f, err := d.Open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	data, err := Read(f, limit)
	return data, errors.Join(err, f.Close())
}

// Read returns the rest of f, cut off after limit bytes.
func Read(f *os.File, limit int64) (data []byte, err error) {
	err = anywhere.do(seam.Read, f.Name(), func() error {
		data, err = io.ReadAll(io.LimitReader(f, limit))
		return err
	})
	return data, err
}

// ErrTooManyLinks means that a file has as many hard links as it can have.
var ErrTooManyLinks error = errLinkLimit

// ErrNoLinks means that a file system, such as FAT, makes no hard links. An error
// that matches it may match [fs.ErrPermission] too, so test for this one first.
var ErrNoLinks = errors.New("hard links cannot be made here; choose a directory on another file system")

// Link makes name a hard link to the file source in the directory from. It
// fails with [fs.ErrExist] if name exists, and with [ErrNoLinks] where there are
// no hard links.
func (d *Dir) Link(name string, from *Dir, source string) error {
	err := d.add(seam.Link, name, func() error { return d.link(name, from, source) })
	if err != nil && lacksLinks(err) {
		return fmt.Errorf("%w: %w", err, ErrNoLinks)
	}
	return err
}

// Remove removes a file.
func (d *Dir) Remove(name string) error {
	return d.do(seam.Remove, name, func() error { return d.unlink(name) })
}

// RemoveDir removes a subdirectory if it is empty.
func (d *Dir) RemoveDir(name string) error {
	return d.do(seam.Rmdir, name, func() error { return d.rmdir(name) })
}

// Remove removes the file at an absolute path.
func Remove(path string) error { return anywhere.Remove(path) }

// FileID tells files apart for as long as they exist or are open. All hard
// links to a file have the same one.
type FileID struct {
	device, number uint64
	// long is the file's 128-bit number on Windows, since on ReFS two files can have
	// the same short one.
	long [2]uint64 //nolint:unused,nolintlint // on Windows
}

// Numbers returns the device, and the file's number on it. Keys and hashes that other
// releases compute too are made of these, so their values must never change.
// Unlike the FileID itself, they may be the same for two files on ReFS.
func (id FileID) Numbers() (device, number uint64) { return id.device, id.number }

// Info describes a file.
type Info struct {
	ID       FileID
	Size     int64
	Links    int // how many names it has
	Modified time.Time
	// Changed is the last change to the content or the attributes, which no program
	// can set. On Windows it is Modified.
	Changed time.Time
}

// Stat describes an entry, or d itself if name is ".".
func (d *Dir) Stat(name string) (info Info, err error) {
	err = d.do(seam.Stat, name, func() error {
		info, err = d.stat(name)
		return err
	})
	return info, err
}

// Stat describes the file at an absolute path.
func Stat(path string) (Info, error) { return anywhere.Stat(path) }

// Identify describes an open file.
func Identify(f *os.File) (info Info, err error) {
	err = anywhere.do(seam.Stat, f.Name(), func() error {
		info, err = fstat(f)
		return err
	})
	return info, err
}

// Names reports whether an absolute path still leads to the file id.
func Names(path string, id FileID) (bool, error) {
	info, err := Stat(path)
	if IsGone(err) {
		return false, nil
	}
	return err == nil && info.ID == id, err
}

// IsGone reports whether err says that a path leads nowhere: its end is
// missing, or something in it is not a directory.
func IsGone(err error) bool {
	return err != nil && (errors.Is(err, fs.ErrNotExist) || notDir(err))
}
