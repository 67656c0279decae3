package local

import (
	"fmt"
	"runtime/debug"
)

// A request is often taken to the store by another goroutine, and is busy meanwhile. If a
// panic of the store unwound from there, it would hit the wrong caller, and leave the line
// stuck for good. So it first counts as the request's failure, and its release raises it again.

// callStore runs call without the mutex. A panic is returned as its error, and kept for
// [Request.raisePanic].
func (r *Request) callStore(call func() error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		cause, ok := value.(error)
		if !ok {
			cause = fmt.Errorf("%v", value)
		}
		r.panicked = fmt.Errorf("lockdir: the store panicked: %w\n\n%s", cause, debug.Stack())
		err = r.panicked
	}()
	r.queue.unlocked(func() { err = call() })
	return err
}

// raisePanic passes on what callStore has kept, once.
func (r *Request) raisePanic() {
	if kept := r.panicked; kept != nil {
		r.panicked = nil
		panic(kept)
	}
}
