//go:build !lockdir_portable

package staleness

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/procstat"
)

func identify() (start uint64, namespace string) {
	pidSpace, _ := os.Readlink("/proc/self/ns/pid")
	timeSpace, _ := os.Readlink("/proc/self/ns/time") // start times shift with it; older kernels have none
	namespace = strings.TrimSpace(pidSpace + " " + timeSpace)
	if !procstat.Usable() {
		return 0, namespace
	}
	return startOf(os.Getpid()), namespace
}

func startOf(pid int) uint64 {
	stat, _ := procstat.Read(pid)
	return stat.Start
}

func find(pid int, start uint64) Sighting {
	stat, ok := procstat.Read(pid)
	switch {
	case ok && stat.Start == start && !stat.Ended:
		return Running
	case ok:
		return Ended
	}
	// With hidepid, /proc denies a process that exists.
	if _, err := unix.Getpgid(pid); errors.Is(err, unix.ESRCH) {
		return Ended
	}
	return OutOfSight
}

// pidfd sleeps in Go's poller, so it needs no thread.
type pidfd struct{ file *os.File }

func watchExit(pid int, start uint64) exit {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil
	}
	p := pidfd{os.NewFile(uintptr(fd), "pidfd")}
	// Only now is the PID tied to one process.
	if find(pid, start) != Running {
		p.cancel()
		return nil
	}
	return p
}

func (p pidfd) wait() {
	defer p.cancel()
	conn, err := p.file.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(fd uintptr) bool { // fails when cancelled
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready != 0
			}
		}
	})
}

func (p pidfd) cancel() { _ = p.file.Close() }
