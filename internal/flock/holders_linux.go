package flock

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// holders returns the processes that took the locks on the file at path, as far as
// /proc shows them. It misses those of other PID namespaces, and all on a file system
// that gives stat another device than it gives /proc, as btrfs does.
func holders(path string) (pids []int) {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return nil
	}
	device := uint64(st.Dev) //nolint:unconvert // its type differs between processors
	file := fmt.Sprintf("%02x:%02x:%d", unix.Major(device), unix.Minor(device), st.Ino)
	table, _ := os.ReadFile("/proc/locks") // Without it, nobody is named.
	for line := range strings.Lines(string(table)) {
		// A holder's line is "1: FLOCK ADVISORY WRITE 4211 08:01:1234 0 EOF". A waiter's
		// has "->" before FLOCK.
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[1] != "FLOCK" || fields[5] != file {
			continue
		}
		if pid, err := strconv.Atoi(fields[4]); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}
