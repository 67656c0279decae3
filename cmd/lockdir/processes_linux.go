//go:build !lockdir_portable

package main

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/procstat"
)

// adoptOrphans makes this process the parent of any descendant that loses its own,
// and reports whether that worked.
func adoptOrphans() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

// processes lists what runs, leaving out zombies. It is empty if /proc cannot say.
func processes() map[int]process {
	if !procstat.Usable() {
		return nil
	}
	all := map[int]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if stat, ok := procstat.Read(pid); ok && !stat.Ended {
			all[pid] = process{stat.Parent, strconv.FormatUint(stat.Start, 10)}
		}
	}
	return all
}
