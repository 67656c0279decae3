// Package leftover removes the temporary files that killed processes leave.
package leftover

import (
	"math/rand/v2"
	"os"
	"strings"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
)

// SweepIsDue is true of a small directory, and one time in n of one that is n
// times as large, so that sweeping at each new file takes linear time in all. It
// draws from intN, which returns a number from 0 to n-1.
func SweepIsDue(d *fsx.Dir, intN func(n int64) int64) bool {
	const small = 8 << 10 // bytes
	info, err := d.Stat(".")
	return err == nil && intN(info.Size+1) <= small
}

// Sweep removes the temporary files of the dead: those whose names begin with prefix
// and whose kernel lock is free. It removes each under that lock, so a maker who
// takes the lock and then finds the name still there keeps its file. What it cannot
// remove, it leaves.
// It does nothing unless [SweepIsDue].
func Sweep(d *fsx.Dir, prefix string) {
	if !SweepIsDue(d, rand.Int64N) {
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
		if err := fsx.Lock(f); err == nil {
			_ = d.Remove(name)
		}
		_ = fsx.Unlock(f)
	}
}

// RemoveTemp removes name if it is a temporary entry of [fsx.Dir.Publish] or
// [fsx.Dir.MakeSub], and reports whether it did. That is safe at any time: a creator
// who is still at work starts again.
func RemoveTemp(d *fsx.Dir, name string) bool {
	if !strings.HasPrefix(name, filename.TempPrefix) {
		return false
	}
	err := d.Remove(name)
	if err != nil {
		err = d.RemoveDir(name)
	}
	return err == nil
}
