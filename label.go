package lockdir

import "github.com/lockdir/lockdir/store"

// SetLabel changes what others see of the lease, as [Label] set it. A daemon can so lock
// first, and then publish its address. Watchers see the change.
//
// On a store of your own that is no [store.Labeller], the error is [errors.ErrUnsupported].
func (l *Lease) SetLabel(text string) error {
	req := store.Request{Key: l.Key(), Label: text}
	if err := req.Check(); err != nil {
		return failed("set label", l.Key(), err)
	}
	if err := l.ended(); err != nil {
		return failed("set label", l.Key(), err)
	}
	for i, grant := range l.grants {
		if err := grant.SetLabel(text); err != nil {
			return failed("set label", l.keys[i], err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.label = text
	return nil
}

func (l *Lease) currentLabel() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.label
}
