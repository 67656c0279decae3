// Package staleness tells a dead process from one that may be alive, without
// guessing from age.
//
// A process [Publish]es an owner record, which names it by PID and start time,
// and keeps a kernel lock on that file. [Examine] calls the owner dead only if
// both witnesses agree: no such process is running, and the kernel lock is free.
// The first cannot prove death alone, because a process in another container
// looks gone; it is what lets [Exits] wake a sleeper when the owner ends.
//
// The package can be used alone, for example as a PID file that survives PID
// reuse.
package staleness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/lockdir/lockdir/internal/boot"
)

// Process is what an owner record says of its process.
type Process struct {
	PID       int
	Start     uint64 // in the system's own unit; 0 if unknown
	Boot      string // empty if unknown
	Namespace string // where PID and Start have their meaning
	Program   string // the program's name, without arguments

	// The child to which it has handed its leases, if any. See [Owner.HandTo].
	HeirPID   int
	HeirStart uint64
}

// Heir returns the child to which p has handed its leases. If there is none, it
// is never found running.
func (p Process) Heir() Process {
	return Process{PID: p.HeirPID, Start: p.HeirStart, Boot: p.Boot, Namespace: p.Namespace}
}

// Self describes the calling process.
func Self() Process { return self() }

var self = sync.OnceValue(func() Process {
	p := Process{PID: os.Getpid(), Boot: boot.ID()}
	if len(os.Args) > 0 {
		name := filepath.Base(os.Args[0])
		p.Program = name[:min(len(name), 255)]
	}
	p.Start, p.Namespace = identify()
	return p
})

// Sighting is what the PID check finds.
type Sighting int

const (
	// OutOfSight means that this process cannot tell: the other is in another
	// namespace or hidden, or the system gives no start times.
	OutOfSight Sighting = iota
	// Running means that a process with this PID and start time runs or is
	// stopped.
	Running
	// Ended means that the process has exited, though it may not be reaped.
	Ended
)

// Find looks for p among the running processes. It sends no signal.
func (p Process) Find() Sighting {
	if p.ofAnotherBoot() {
		return Ended
	}
	if !p.visible() {
		return OutOfSight
	}
	return find(p.PID, p.Start)
}

func (p Process) ofAnotherBoot() bool {
	me := self()
	return p.Boot != "" && me.Boot != "" && p.Boot != me.Boot
}

// visible reports whether p's PID and start time mean here what they meant to p.
func (p Process) visible() bool {
	me := self()
	return p.PID > 0 && p.Start != 0 && me.Start != 0 && p.Boot == me.Boot && p.Namespace == me.Namespace
}

// IsSelf reports whether p is the calling process, or was before an exec.
func (p Process) IsSelf() bool { return p.visible() && p.PID == self().PID && p.Start == self().Start }

func (p Process) record() []byte {
	return fmt.Appendf(nil, "pid %d\nstart %d\nboot %q\nnamespace %q\nprogram %q\n",
		p.PID, p.Start, p.Boot, p.Namespace, p.Program)
}

// heirLine has a fixed width, so that a later heir overwrites all of an earlier.
func heirLine(pid int, start uint64) []byte {
	return fmt.Appendf(nil, "heir %010d %020d\n", pid, start)
}

// parseRecord accepts only a record with every field. It skips lines that it
// does not know, so that fields can be added.
func parseRecord(text string) (p Process, ok bool) {
	const allFields = 1<<5 - 1
	seen := 0
	for line := range strings.Lines(text) {
		line, whole := strings.CutSuffix(line, "\n")
		field, value, _ := strings.Cut(line, " ")
		var err error
		switch field {
		case "pid":
			p.PID, err = parsePID(value)
			seen |= 1
		case "start":
			p.Start, err = strconv.ParseUint(value, 10, 64)
			seen |= 2
		case "boot":
			p.Boot, err = strconv.Unquote(value)
			seen |= 4
		case "namespace":
			p.Namespace, err = strconv.Unquote(value)
			seen |= 8
		case "program":
			p.Program, err = strconv.Unquote(value)
			seen |= 16
		case "heir":
			pid, start, _ := strings.Cut(value, " ")
			p.HeirPID, err = parsePID(pid)
			if err == nil {
				p.HeirStart, err = strconv.ParseUint(start, 10, 64)
			}
		}
		if err != nil || !whole {
			return Process{}, false
		}
	}
	if seen != allFields {
		return Process{}, false
	}
	return p, true
}

func parsePID(text string) (int, error) {
	pid, err := strconv.ParseUint(text, 10, 31)
	return int(pid), err
}
