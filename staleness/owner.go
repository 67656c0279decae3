package staleness

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/lockdir/lockdir/fsx"
)

const (
	nameLength = 26 // 128 random bits in base 32
	maxRecord  = 4 << 10
)

// Owner is this process's record in one directory. The owner counts as alive
// until Close, or until the process and every child that inherited the record
// have ended. Keep it reachable: the collector would close its file.
type Owner struct {
	name string
	id   fsx.FileID
	dir  *fsx.Dir
	file *os.File
	size int // without an heir
}

// Publish writes a record of this process into dir, which must stay open until
// Close. Its name is random, since two containers can give their processes the
// same PID and start time. It is locked before it appears.
func Publish(dir *fsx.Dir) (*Owner, error) {
	o := &Owner{name: strings.ToLower(rand.Text()[:nameLength]), dir: dir}
	record := self().record()
	var err error
	o.file, err = dir.Publish(o.name, record, func(f *os.File) error {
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
	return o, nil
}

// IsOwnerName reports whether name has the form of a record's name.
func IsOwnerName(name string) bool {
	for _, c := range []byte(name) {
		if (c < 'a' || c > 'z') && (c < '2' || c > '7') {
			return false
		}
	}
	return len(name) == nameLength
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
	err := o.dir.Remove(o.name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, fsx.Unlock(o.file))
}

// Examine reads the record name in dir, or any hard link to one, and reports
// whether its owner is certainly dead. After an error the owner has to be taken
// for alive. That includes a missing file: a live owner may link it again.
//
// The process is zero if the record cannot be read or parsed.
func Examine(dir *fsx.Dir, name string) (p Process, dead bool, err error) {
	f, err := dir.Open(name, os.O_RDONLY)
	if err != nil {
		return p, false, err
	}
	defer f.Close() //nolint:errcheck // only read
	// The lock first: once it is free, the record gains no heir.
	locked, lockErr := fsx.IsLocked(f)
	text, err := fsx.Read(f, maxRecord)
	p, _ = parseRecord(string(text))
	if err = errors.Join(lockErr, err); locked || err != nil {
		return p, false, err
	}
	// A record that names this process, but is not locked, is from before an exec.
	if !p.IsSelf() && p.Find() == Running || p.Heir().Find() == Running {
		return p, false, nil
	}
	if !p.ofAnotherBoot() {
		err = checkView(f, string(text))
	}
	return p, err == nil, err
}
