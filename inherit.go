package lockdir

import (
	"errors"
	"os"
)

// Inheritable returns descriptors for [os/exec.Cmd.ExtraFiles]. If this process is
// killed, the lease lasts until every process that has them open has ended. A
// release still ends it at once. The caller closes them after starting the child.
// The file of [AlsoFlock] is among them, and so is the index that [Lease.Slot] has given.
//
// They keep alive all of this Locker's leases, so use a Locker of its own for a
// lease that is handed on. On Windows, and without a lock directory, the error is
// [errors.ErrUnsupported].
func (l *Lease) Inheritable() ([]*os.File, error) {
	if err := l.ended(); err != nil {
		return nil, failed("inherit", l.Key(), err)
	}
	var sources []func() (*os.File, error)
	for _, grant := range l.grantsWithSlot() {
		sources = append(sources, grant.Inheritable)
	}
	if l.file != nil {
		sources = append(sources, l.file.Inheritable)
	}
	var files []*os.File
	for _, source := range sources {
		f, err := source()
		if err != nil {
			for _, f := range files {
				err = errors.Join(err, f.Close())
			}
			return nil, failed("inherit", l.Key(), err)
		}
		// Keys share their owner record, but for the rare change to a new one.
		if len(files) > 0 && files[len(files)-1].Name() == f.Name() {
			_ = f.Close()
		} else {
			files = append(files, f)
		}
	}
	return files, nil
}

// HandTo keeps the lease for as long as the child process pid runs, if this process
// is killed. It adds to [Lease.Inheritable], and like it covers all of this Locker's
// leases: it protects a child that closes its descriptors, as ssh does, but only
// from when it is called, and only from rivals that can see the child. Call it
// between starting the child and waiting for it. The last call counts.
func (l *Lease) HandTo(pid int) error {
	if err := l.ended(); err != nil {
		return failed("inherit", l.Key(), err)
	}
	for _, grant := range l.grantsWithSlot() {
		if err := grant.HandTo(pid); err != nil {
			return failed("inherit", l.Key(), err)
		}
	}
	return nil
}
