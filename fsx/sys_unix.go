//go:build unix

package fsx

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/natefinch/atomic"
	"golang.org/x/sys/unix"
)

type handle = int

const (
	noHandle     = unix.AT_FDCWD
	errLinkLimit = unix.EMLINK
	openFlags    = unix.O_CLOEXEC | unix.O_NOFOLLOW
)

// persist repeats a call that a signal interrupted.
func persist(call func() error) error {
	for {
		if err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func lacksLinks(err error) bool {
	return errors.Is(err, unix.EPERM) || errors.Is(err, errors.ErrUnsupported)
}

// explainOpen returns the error for an entry that could not be opened.
func (d *Dir) explainOpen(name string, err error) error {
	switch {
	case errors.Is(err, errSymlink):
		return unix.ELOOP
	case errors.Is(err, unix.EACCES) && d.isLessOpen(name):
		return fmt.Errorf("%w: it is less open than its directory, as after a chmod of the directory alone: "+
			"give what lockdir made there the directory's group and permissions (in a lock directory, with chgrp -R and chmod -R)", err)
	}
	return err
}

// notDir includes ELOOP, which is the refusal to follow a link.
func notDir(err error) bool { return errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) }

func (d *Dir) openDir(name string) (handle, error) {
	return unix.Openat(d.handle, name, unix.O_RDONLY|unix.O_DIRECTORY|openFlags, 0)
}

func (d *Dir) openFile(name string, flag int) (*os.File, error) {
	if flag&os.O_CREATE == 0 {
		flag |= unix.O_NONBLOCK // a stray FIFO must not hang us
	}
	fd, err := unix.Openat(d.handle, name, flag|openFlags, d.access.fileMode())
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.Join(name)), nil
}

func (d *Dir) close() error             { return unix.Close(d.handle) }
func (d *Dir) mkdir(name string) error  { return unix.Mkdirat(d.handle, name, d.access.mode&0o777) }
func (d *Dir) unlink(name string) error { return unix.Unlinkat(d.handle, name, 0) }
func (d *Dir) rmdir(name string) error  { return unix.Unlinkat(d.handle, name, unix.AT_REMOVEDIR) }

func (d *Dir) rename(from, to string) error { return unix.Renameat(d.handle, from, d.handle, to) }

func (d *Dir) link(name string, from *Dir, source string) error {
	return unix.Linkat(from.handle, source, d.handle, name, 0)
}

func (d *Dir) touch(name string) error {
	return unix.UtimesNanoAt(d.handle, name, nil, unix.AT_SYMLINK_NOFOLLOW)
}

func (d *Dir) keepFromCleaners() error { return unix.Flock(d.handle, unix.LOCK_SH|unix.LOCK_NB) }

func replaceFile(source, path string) error { return atomic.ReplaceFile(source, path) }

func (d *Dir) stat(name string) (Info, error) {
	var st unix.Stat_t
	err := unix.Fstatat(d.handle, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return infoOf(&st), err
}

func fstat(f *os.File) (Info, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &st)
	return infoOf(&st), err
}

//nolint:unconvert // the fields' types differ between systems
func infoOf(st *unix.Stat_t) Info {
	return Info{
		ID:       FileID{device: uint64(st.Dev), number: uint64(st.Ino)},
		Size:     st.Size,
		Links:    int(st.Nlink),
		Modified: time.Unix(st.Mtim.Unix()),
		Changed:  time.Unix(st.Ctim.Unix()),
	}
}

func syncDir(path string, flushDrive bool) error {
	// Not os.Open, which go test would count as an input of the test.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if !flushDrive {
		return errors.Join(unix.Fsync(fd), unix.Close(fd))
	}
	f := os.NewFile(uintptr(fd), path)
	return errors.Join(f.Sync(), f.Close()) // on macOS, Sync is F_FULLFSYNC
}

func lock(f *os.File, exclusive bool) error {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

func unlock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_UN) }

func duplicate(f *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

func mmap(f *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func msync(b []byte) error  { return unix.Msync(b, unix.MS_SYNC) }
func munmap(b []byte) error { return unix.Munmap(b) }
