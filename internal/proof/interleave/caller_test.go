//go:build unix

package interleave

import (
	"context"
	"runtime/pprof"
	"unsafe"
)

// labels returns the calling goroutine's profiler labels, whose address tells a hook who
// called. The runtime keeps this function for such uses. Reading the goroutine's number
// from a stack trace instead would take three quarters of a run's time.
//
//go:linkname labels runtime/pprof.runtime_getProfLabel
func labels() unsafe.Pointer

// become makes t the calling goroutine's thread.
func (w *world) become(t *thread) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("thread", t.name)))
	w.goroutines.Store(labels(), t)
}

// caller returns nil for the scheduler, and for a timer's goroutine that has yet to pause.
func (w *world) caller() *thread {
	found, _ := w.goroutines.Load(labels())
	t, _ := found.(*thread)
	return t
}
