package local

import (
	"errors"
	"os"

	"github.com/lockdir/lockdir/store"
)

// useAs runs use on a holder's claim, or fails with [errors.ErrUnsupported] if that is no T.
func useAs[T any](r *Request, use func(T) error) error {
	return r.useClaim(func(c store.Claim) error {
		if able, ok := c.(T); ok {
			return use(able)
		}
		return errors.ErrUnsupported
	})
}

// Inheritable is that of [store.Inheriter].
func (r *Request) Inheritable() (f *os.File, err error) {
	err = useAs(r, func(i store.Inheriter) error {
		f, err = i.Inheritable()
		return err
	})
	return f, err
}

// HandTo is that of [store.Inheriter].
func (r *Request) HandTo(pid int) error {
	return useAs(r, func(i store.Inheriter) error { return i.HandTo(pid) })
}

// SetLabel is that of [store.Labeller].
func (r *Request) SetLabel(text string) error {
	if err := useAs(r, func(l store.Labeller) error { return l.SetLabel(text) }); err != nil {
		return err
	}
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	r.req.Label = text
	r.queue.watchers.Send(r.req.Key)
	return nil
}

// KeepsRecords reports whether a granted request's claim is a [store.Recorder]. It needs
// no mutex, because the claim does not change after the grant.
func (r *Request) KeepsRecords() bool {
	_, ok := r.claim.(store.Recorder)
	return ok
}

// Abandoned is that of [store.Recorder].
func (r *Request) Abandoned() (writer store.Party, found bool, err error) {
	err = useAs(r, func(rec store.Recorder) error {
		writer, found, err = rec.Abandoned()
		return err
	})
	return writer, found, err
}

// Repaired is that of [store.Recorder].
func (r *Request) Repaired() error { return useAs(r, store.Recorder.Repaired) }

// part gives up a claim.
func part(claim store.Claim, abandon bool) error {
	if !abandon {
		return claim.Release()
	}
	if recorder, ok := claim.(store.Recorder); ok {
		return recorder.Abandon()
	}
	return errors.Join(errors.ErrUnsupported, claim.Release())
}
