//go:build !lockdir_portable

package staleness

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func identify() (start uint64, namespace string) {
	pidSpace, _ := os.Readlink("/proc/self/ns/pid")
	timeSpace, _ := os.Readlink("/proc/self/ns/time") // start times shift with it; older kernels have none
	namespace = strings.TrimSpace(pidSpace + " " + timeSpace)
	// A /proc of another namespace would describe the wrong processes.
	if link, _ := os.Readlink("/proc/self"); link != strconv.Itoa(os.Getpid()) {
		return 0, namespace
	}
	return startOf(os.Getpid()), namespace
}

func startOf(pid int) uint64 {
	start, _, _ := readStat(pid)
	return start
}

func find(pid int, start uint64) Sighting {
	started, zombie, ok := readStat(pid)
	switch {
	case ok && started == start && !zombie:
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

func readStat(pid int) (start uint64, zombie, ok bool) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return 0, false, false
	}
	return parseStat(string(text))
}

func parseStat(text string) (start uint64, zombie, ok bool) {
	// Positions after the program's name, which can contain anything.
	const state, threads, startTime = 0, 17, 19
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= startTime {
		return 0, false, false
	}
	start, err := strconv.ParseUint(fields[startTime], 10, 64)
	// A zombie with more threads has lost only its main thread.
	zombie = fields[state] == "X" || fields[state] == "Z" && (fields[threads] == "1" || fields[threads] == "0")
	return start, zombie, err == nil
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
