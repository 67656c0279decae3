//go:build !lockdir_portable

package marks

import (
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CanSleep says that this system can sleep on a word that processes share.
const CanSleep = true

// These lack the private flag, and so work across processes.
const (
	futexWaitOp = 0
	futexWakeOp = 1
)

// futexWait needs no error: however it returns, the sleeper looks again.
func futexWait(word *atomic.Uint32, while uint32, limit time.Duration) {
	timeout := unix.NsecToTimespec(int64(limit))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitOp, uintptr(while), uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

func futexWake(word *atomic.Uint32) {
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWakeOp, math.MaxInt32)
}
