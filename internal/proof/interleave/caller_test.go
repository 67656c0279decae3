//go:build unix

package interleave

import (
	"context"
	"runtime/pprof"
	"strings"
	"unsafe"

	"github.com/lockdir/lockdir/internal/seam"
)

// labels returns the calling goroutine's profiler labels, whose address tells a hook who
// called. The runtime keeps this function for such uses. Reading the goroutine's number
// from a stack trace instead would take three quarters of a run's time.
//
//go:linkname labels runtime/pprof.runtime_getProfLabel
func labels() unsafe.Pointer

// become makes t the calling goroutine's thread.
func (w *world) become(t *thread) {
	label()
	w.goroutines.Store(labels(), t)
}

func label() {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("interleave", "thread")))
}

// identify knows a goroutine of the library by its first operation.
func (w *world) identify(op seam.Op, path string) {
	switch {
	case strings.HasSuffix(path, ".lock"): // An audit or an expiry begins with a file of its own.
		t := &thread{}
		w.become(t)
		w.send(func() { w.adoptTimer(t, path) })
	case op == seam.Peek: // An expiry reads the wants first, which tell nothing of the owner.
	default:
		label() // The search for deadlocks changes no lock file or ticket, and so never pauses.
	}
}

// caller returns nil for a goroutine that is no thread.
func (w *world) caller() *thread {
	found, _ := w.goroutines.Load(labels())
	t, _ := found.(*thread)
	return t
}
