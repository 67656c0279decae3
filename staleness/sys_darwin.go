//go:build !lockdir_portable

package staleness

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

func identify() (start uint64, namespace string) { return startOf(os.Getpid()), "" }

func startOf(pid int) uint64 {
	start, _, _ := lookUp(pid)
	return start
}

func lookUp(pid int) (start uint64, zombie bool, err error) {
	const zombieState = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, false, err
	}
	return uint64(info.Proc.P_starttime.Nano()), info.Proc.P_stat == zombieState, nil
}

func find(pid int, start uint64) Sighting {
	switch started, zombie, err := lookUp(pid); {
	case err == nil && started == start && !zombie:
		return Running
	case err == nil || errors.Is(err, unix.EIO): // x/sys reports the empty answer for a missing PID as EIO
		return Ended
	}
	return OutOfSight
}

// kqueue keeps a thread asleep on a process's exit, and on a user event that cancels it.
type kqueue struct {
	fd int

	mu     sync.Mutex
	closed bool
}

func watchExit(pid int, start uint64) exit {
	fd, err := unix.Kqueue() // children do not inherit one
	if err != nil {
		return nil
	}
	_, err = unix.Kevent(fd, []unix.Kevent_t{
		{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT},
		{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD},
	}, nil, nil)
	// Only now is the PID tied to one process.
	if err != nil || find(pid, start) != Running {
		_ = unix.Close(fd)
		return nil
	}
	return &kqueue{fd: fd}
}

func (k *kqueue) wait() {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Kevent(k.fd, nil, make([]unix.Kevent_t, 1), nil)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	_ = unix.Close(k.fd)
}

func (k *kqueue) cancel() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.closed { // or the descriptor may be somebody else's by now
		_, _ = unix.Kevent(k.fd, []unix.Kevent_t{{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}}, nil, nil)
	}
}
