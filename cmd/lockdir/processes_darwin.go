//go:build !lockdir_portable

package main

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// adoptOrphans reports that macOS gives every orphan to launchd.
func adoptOrphans() bool { return false }

// processes lists what runs, leaving out zombies. It is empty if a sandbox forbids that.
func processes() map[int]process {
	const zombie = 5 // SZOMB
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := map[int]process{}
	for _, p := range list {
		if p.Proc.P_pid > 0 && p.Proc.P_stat != zombie {
			all[int(p.Proc.P_pid)] = process{int(p.Eproc.Ppid), strconv.FormatInt(p.Proc.P_starttime.Nano(), 10)}
		}
	}
	return all
}
