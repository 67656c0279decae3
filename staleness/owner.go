package staleness

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
)

const (
	// maxAttempts bounds how often Publish starts again because its record was swept.
	maxAttempts = 100
	// renewEvery is far less than the hours or days after which cleaners remove a file.
	renewEvery = 10 * time.Minute

	// lockedByName is the line of a record whose kernel lock does not show through links.
	lockedByName = "lock by-name\n"
)

// Owner is this process's record in one directory. The owner counts as alive
// until Close, or until the process and every child that inherited the record
// have ended.
type Owner struct {
	name string
	id   fsx.FileID
	dir  *fsx.Dir
	file *os.File
	size int // without an heir

	mu      sync.Mutex  // keeps a renewal from using dir after Close
	renewal *time.Timer // nil unless the record is published
}

// Publish writes a record of this process into dir, which must stay open until
// Close. Its name is random, since two containers can give their processes the
// same PID and start time.
//
// Publish then probes the record as a rival would. It fails with [fsx.ErrNoLocks] if
// the rival would take this process for dead, and with [fsx.ErrNoLinks] if the file
// system makes copies in place of hard links.
func Publish(dir *fsx.Dir) (*Owner, error) {
	for attempt := 1; ; attempt++ {
		o, err := create(dir)
		if err != nil {
			return nil, err
		}
		err = o.showLock()
		if err == nil {
			o.scheduleRenewal()
			return o, nil
		}
		swept := errors.Is(err, fsx.ErrLocked) || errors.Is(err, fs.ErrNotExist)
		err = errors.Join(err, o.Close())
		if !swept || attempt == maxAttempts {
			return nil, err
		}
	}
}

// create makes a record. It is locked under a temporary name, and then linked to its own.
func create(dir *fsx.Dir) (*Owner, error) {
	o := &Owner{name: filename.NewOwner(), dir: dir}
	record := self().record()
	file, err := dir.Publish(o.name, record, func(f *os.File) error {
		info, err := fsx.Identify(f)
		if err != nil {
			return err
		}
		added, err := addView(f)
		if err != nil {
			return err
		}
		o.id, o.size = info.ID, len(record)+added
		return fsx.Lock(f)
	})
	if err != nil {
		return nil, err
	}
	o.file = file
	return o, nil
}

// showLock makes sure that rivals can see the record's kernel lock.
//
// Nearly everywhere a lock belongs to the file, and so shows through the link that
// gave the record its name. Under gVisor it belongs to the name through which it was
// taken. There the record is locked again, through its own name, and says that its
// other links prove nothing. Until then it looks dead, so [RemoveDead] may get in
// first, and the error is then [fsx.ErrLocked] or [fs.ErrNotExist].
func (o *Owner) showLock() error {
	if shows, err := o.lockShows(); shows || err != nil {
		return err
	}
	if _, err := o.file.WriteAt([]byte(lockedByName), int64(o.size)); err != nil {
		return err
	}
	o.size += len(lockedByName)
	named, err := o.dir.Open(o.name, os.O_RDWR)
	if err != nil {
		return err
	}
	first := o.file
	o.file = named
	if err := errors.Join(fsx.Unlock(first), fsx.Lock(named)); err != nil {
		return err
	}
	if shows, err := o.lockShows(); shows || err != nil {
		return err
	}
	return fmt.Errorf("%s is locked, but looks free: %w", named.Name(), fsx.ErrNoLocks)
}

// lockShows probes the record through its own name.
func (o *Owner) lockShows() (bool, error) {
	f, err := o.dir.Open(o.name, os.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer f.Close() //nolint:errcheck // only read
	info, err := fsx.Identify(f)
	if err != nil {
		return false, err
	}
	if info.ID != o.id {
		return false, fmt.Errorf("%s is not the file that was linked there: %w", f.Name(), fsx.ErrNoLinks)
	}
	return fsx.IsLocked(f)
}

// scheduleRenewal keeps the record's times recent until Close, so that a cleaner of
// old files leaves it. Its links are the same file, so that renews them too.
func (o *Owner) scheduleRenewal() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.renewal = time.AfterFunc(renewEvery, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.renewal != nil {
			_ = o.dir.Touch(o.name) // nobody is there to tell, and the next may work
			o.renewal.Reset(renewEvery)
		}
	})
}

// Name returns the record's file name.
func (o *Owner) Name() string { return o.name }

// FileID identifies the record and every hard link to it.
func (o *Owner) FileID() fsx.FileID { return o.id }

// Inheritable returns a new descriptor of the record. A child that inherits it
// keeps the owner alive after this process is killed.
func (o *Owner) Inheritable() (*os.File, error) { return fsx.Duplicate(o.file) }

// HandTo names the child pid as the owner's heir, in place of any earlier one. The
// owner then counts as alive while that runs, even if it closes its descriptors,
// to all who can see it. Call it before the child is waited for.
func (o *Owner) HandTo(pid int) error {
	if pid <= 0 || int64(pid) > math.MaxInt32 {
		return fmt.Errorf("%d is not a process ID", pid)
	}
	_, err := o.file.WriteAt(heirLine(pid, startOf(pid)), int64(o.size))
	return err
}

// Close removes the record and drops its kernel lock.
func (o *Owner) Close() error {
	o.mu.Lock()
	if o.renewal != nil {
		o.renewal.Stop()
		o.renewal = nil
	}
	o.mu.Unlock()
	err := o.dir.Remove(o.name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, fsx.Unlock(o.file))
}
