//go:build unix && (!(linux || darwin) || lockdir_portable)

package main

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// adoptOrphans reports that there is no portable way to do so.
func adoptOrphans() bool { return false }

// processes lists what runs, leaving out zombies. It is empty if ps(1) cannot say.
// Each BSD lays out the kernel's own list differently, and changes that over time.
func processes() map[int]process {
	ps := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "lstart=")
	ps.Env = []string{"LC_ALL=C"}
	ps.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of signals to the job
	out, err := ps.Output()
	if err != nil {
		return nil
	}
	all := map[int]process{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if len(fields) < 4 || strings.HasPrefix(fields[2], "Z") {
			continue
		}
		pid, pidErr := strconv.Atoi(fields[0])
		parent, parentErr := strconv.Atoi(fields[1])
		if pidErr == nil && parentErr == nil && pid > 0 {
			all[pid] = process{parent, strings.Join(fields[3:], " ")}
		}
	}
	return all
}
