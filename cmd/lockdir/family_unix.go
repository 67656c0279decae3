//go:build unix

package main

import (
	"errors"
	"maps"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// process is one line of the system's list of running processes.
type process struct {
	parent int
	start  string // tells it from a later one with the same PID
}

// family keeps track of the command's descendants. While their parents live, the
// list of processes links them to the command. The hard part is the orphans.
//
// Where the system allows it, this process adopts them, and so knows them for
// certain. Elsewhere they go to init, and any new orphan in the command's process
// group is a suspect: it is waited for, but never signalled, since it could as well
// be from another job of the same script.
type family struct {
	adopts    bool
	strangers map[int]process // what ran before the command did
	members   map[int]member
}

type member struct {
	process
	suspect bool
}

// newFamily must be called before the command starts.
func newFamily() *family {
	f := &family{adopts: adoptOrphans(), members: map[int]member{}}
	// This process can have children from before its exec, such as the tee of
	// "> >(tee log)". To wait for that would never end, since it waits for this one.
	if !f.adopts || hasChild(anyChild) {
		f.strangers = processes()
	}
	return f
}

// anyChild is what wait4(2) takes for it.
const anyChild = -1

// hasChild reports whether a child that wait4(2) selects by which is still running.
// It reaps those that have ended, so which must not select the command or the witness.
func hasChild(which int) bool {
	for {
		if pid, err := syscall.Wait4(which, nil, syscall.WNOHANG, nil); pid <= 0 {
			return err == nil
		}
	}
}

// refresh drops the members that have ended, and adds the new ones.
func (f *family) refresh(c *child) {
	f.update(c, processes())
	if len(f.members) == 0 {
		// A list is not made in one instant. It misses both a process that ends
		// meanwhile, and the child that this has just started.
		f.update(c, processes())
	}
}

func (f *family) update(c *child, all map[int]process) {
	if len(all) == 0 {
		return // the system cannot say, which does not mean that they have ended
	}
	maps.DeleteFunc(f.members, func(pid int, m member) bool { return all[pid].start != m.start })
	for known := -1; known != len(f.members); {
		known = len(f.members)
		for pid, p := range all {
			_, isMember := f.members[pid]
			parent, parentIsMember := f.members[p.parent]
			switch {
			case isMember, f.strangers[pid].start == p.start:
			case pid == c.witness.pid, pid == c.pid && c.running():
			case parentIsMember:
				f.members[pid] = member{p, parent.suspect}
			case p.parent == c.pid && c.running():
				f.members[pid] = member{p, false}
			case f.isOrphan(c, pid, p):
				f.members[pid] = member{p, !f.adopts}
			}
		}
	}
}

// isOrphan reports whether p may be a descendant that has lost its parent, and is no daemon.
func (f *family) isOrphan(c *child, pid int, p process) bool {
	if f.adopts {
		return p.parent == os.Getpid() && !isDaemon(c, pid)
	}
	group, _ := unix.Getpgid(pid)
	if group != processGroup() && group != c.pid {
		return false
	}
	return p.parent == 1 || sessionOf(p.parent) != sessionOf(pid)
}

// isDaemon reports whether pid is neither in the session of this process, nor in one
// that the command itself has begun.
func isDaemon(c *child, pid int) bool {
	its := sessionOf(pid)
	return its != sessionOf(0) && its != c.pid
}

// sessionOf returns -1 for a process that has gone, or whose session is kept secret.
func sessionOf(pid int) int {
	id, err := unix.Getsid(pid)
	if err != nil {
		return -1
	}
	return id
}

// dropDaemons forgets the members that are in a session of their own.
func (f *family) dropDaemons(c *child) {
	maps.DeleteFunc(f.members, func(pid int, _ member) bool {
		// One that has gone since the list was made stays until the next list, which
		// will show any child that it has left.
		return isDaemon(c, pid) && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	})
}

// hasUnlisted reports whether an adopted orphan runs in the command's process group.
// That needs no list, so it works without /proc, and for a process that /proc hides.
// The command and the witness must have been reaped.
func (f *family) hasUnlisted(c *child) bool {
	const ownGroup = 0
	return f.adopts && len(f.strangers) == 0 && (hasChild(ownGroup) || hasChild(-c.pid))
}

func (f *family) pids() []int { return slices.Sorted(maps.Keys(f.members)) }

func (f *family) signal(sig syscall.Signal) {
	for pid, m := range f.members {
		if !m.suspect {
			_ = syscall.Kill(pid, sig) // it has just ended, or is another user's
		}
	}
}
