// Package procstat reads Linux's /proc/PID/stat.
package procstat

import (
	"errors"
	"os"
	"strconv"
	"strings"
)

// Stat is what the system says of a process.
type Stat struct {
	Parent int
	Start  uint64 // in ticks since the boot
	Ended  bool   // but not yet reaped
}

// Usable reports whether /proc is there, and is that of this PID namespace. Another's
// would describe the wrong processes.
func Usable() bool {
	link, _ := os.Readlink("/proc/self")
	return link == strconv.Itoa(os.Getpid())
}

// Read returns false if the process is gone or hidden.
func Read(pid int) (Stat, bool) {
	dir := "/proc/" + strconv.Itoa(pid)
	if pid == os.Getpid() {
		// qemu-user makes up a process's own file, with a start time that nobody else
		// sees. It leaves that of the main thread alone, which says the same.
		dir += "/task/" + strconv.Itoa(pid)
	}
	text, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return Stat{}, false
	}
	return parse(string(text))
}

func parse(text string) (Stat, bool) {
	// Positions after the program's name, which can contain anything.
	const state, parent, threads, start = 0, 1, 17, 19
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= start {
		return Stat{}, false
	}
	parentPID, parentErr := strconv.Atoi(fields[parent])
	ticks, startErr := strconv.ParseUint(fields[start], 10, 64)
	// A zombie with more threads has lost only its main thread.
	ended := fields[state] == "X" || fields[state] == "Z" && (fields[threads] == "1" || fields[threads] == "0")
	return Stat{parentPID, ticks, ended}, errors.Join(parentErr, startErr) == nil
}
