//go:build !lockdir_portable

package staleness

import (
	"errors"
	"sync"

	"golang.org/x/sys/windows"
)

func identify() (start uint64, namespace string) { return created(windows.CurrentProcess()), "" }

func startOf(pid int) uint64 {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0
	}
	defer windows.CloseHandle(process) //nolint:errcheck // only read
	return created(process)
}

// created returns 0 if it cannot tell.
func created(process windows.Handle) uint64 {
	var creation, unused windows.Filetime
	if windows.GetProcessTimes(process, &creation, &unused, &unused, &unused) != nil {
		return 0
	}
	return uint64(creation.HighDateTime)<<32 | uint64(creation.LowDateTime)
}

// open returns a handle only if the process is Running.
func open(pid int, start uint64) (windows.Handle, Sighting) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) { // no such PID
		return 0, Ended
	}
	if err != nil {
		return 0, OutOfSight
	}
	// A dead process still opens while anybody has a handle to it.
	state, err := windows.WaitForSingleObject(process, 0)
	sighting := Ended
	switch started := created(process); {
	case err != nil || started == 0:
		sighting = OutOfSight
	case started == start && state != windows.WAIT_OBJECT_0:
		return process, Running
	}
	_ = windows.CloseHandle(process)
	return 0, sighting
}

func find(pid int, start uint64) Sighting {
	process, sighting := open(pid, start)
	if sighting == Running {
		_ = windows.CloseHandle(process)
	}
	return sighting
}

// handles keeps a thread asleep on a process, and on an event that cancels it.
type handles struct {
	process, cancelled windows.Handle

	mu     sync.Mutex
	closed bool
}

func watchExit(pid int, start uint64) exit {
	process, sighting := open(pid, start)
	if sighting != Running {
		return nil
	}
	cancelled, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		_ = windows.CloseHandle(process)
		return nil
	}
	return &handles{process: process, cancelled: cancelled}
}

func (h *handles) wait() {
	_, _ = windows.WaitForMultipleObjects([]windows.Handle{h.process, h.cancelled}, false, windows.INFINITE) // a false alarm costs one look
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	_, _ = windows.CloseHandle(h.process), windows.CloseHandle(h.cancelled)
}

func (h *handles) cancel() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed { // or the handle may be somebody else's by now
		_ = windows.SetEvent(h.cancelled)
	}
}
