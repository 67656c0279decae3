package fsx

var ErrNoEvents = errNoEvents

// WithoutDelivery runs f while events back up.
func WithoutDelivery(f func()) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	f()
}
