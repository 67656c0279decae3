package fsx

import (
	"math/rand/v2"
	"os"
	"strings"
)

// DueForSweep is true of a small directory, and one time in n of one that is n
// times as large, so that sweeping at each new file takes linear time in all. It
// draws from intN, which returns a number from 0 to n-1.
func (d *Dir) DueForSweep(intN func(n int64) int64) bool {
	const small = 8 << 10 // bytes
	info, err := d.Stat(".")
	return err == nil && intN(info.Size+1) <= small
}

// Sweep removes the temporary files of the dead: those whose names begin with prefix
// and whose kernel lock is free. It removes each under that lock, so a maker who
// takes the lock and then finds the name still there keeps its file. What it cannot
// remove, it leaves.
// It does nothing unless the directory is [Dir.DueForSweep].
func (d *Dir) Sweep(prefix string) {
	if !d.DueForSweep(rand.Int64N) {
		return
	}
	names, _ := d.List()
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		f, err := d.Open(name, os.O_RDONLY)
		if err != nil {
			continue
		}
		if Lock(f) == nil {
			_ = d.Remove(name)
		}
		_ = Unlock(f)
	}
}
