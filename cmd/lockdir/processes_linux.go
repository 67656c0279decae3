package main

import (
	"os"
	"strconv"

	"github.com/lockdir/lockdir/internal/procstat"
)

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
			all[pid] = process{stat.Parent, stat.Start}
		}
	}
	return all
}
