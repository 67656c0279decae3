//go:build unix

package main

import (
	"maps"
	"os"
	"syscall"
	"time"
)

// process is one line of the system's list of running processes.
type process struct {
	parent int
	start  uint64 // tells it from a later one with the same PID
}

// family is the command's descendants, by PID. One whose parent ends stays in it.
type family map[int]process

// refresh drops the members that have ended, and adds the children of the rest
// and of root.
func (f family) refresh(root *child) {
	all := processes()
	maps.DeleteFunc(f, func(pid int, p process) bool { return all[pid].start != p.start })
	rooted := root.running()
	for known := -1; known != len(f); {
		known = len(f)
		for pid, p := range all {
			if _, kin := f[p.parent]; kin || rooted && p.parent == root.pid {
				f[pid] = p
			}
		}
	}
}

// terminate ends the command and its descendants: a shell that got SIGTERM alone
// would leave its work running without the lock.
func (c *child) terminate(grace time.Duration, signals <-chan os.Signal) {
	kin := family{}
	signalAll := func(sig syscall.Signal) {
		c.signal(sig)
		for pid := range kin {
			_ = syscall.Kill(pid, sig) // it has just ended, or is another user's
		}
	}
	kin.refresh(c)
	signalAll(syscall.SIGTERM)
	signalAll(syscall.SIGCONT) // a stopped process cannot act on it
	for deadline := time.Now().Add(grace); time.Now().Before(deadline) && (c.running() || len(kin) > 0); {
		select {
		case sig := <-signals:
			c.relay(sig)
		case <-time.After(50 * time.Millisecond):
		}
		kin.refresh(c)
	}
	signalAll(syscall.SIGKILL)
}
