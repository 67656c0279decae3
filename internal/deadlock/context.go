package deadlock

import (
	"context"
	"reflect"
	"time"
)

// UnderKey finds, in a context, the innermost thing that its requests are under: a lease,
// or a [Test]. The context that carries the value must be one that can be cancelled.
type UnderKey struct{}

// Test is what the requests of a test are under.
type Test struct {
	// Leases returns the contexts of the leases that cannot end before the test does.
	Leases func() []context.Context
	// Cutoff is the test's own deadline. A cycle that only this would end is a deadlock.
	Cutoff time.Time
}

// Detached reports whether ctx has a value for [UnderKey] only through
// [context.WithoutCancel] or the like, which marks work that may outlive the lease.
//
// Such a context has no Done channel, but one that is derived from it can. Package context
// gives no way to a parent, so this follows the embedded field, as far as there is one.
func Detached(ctx context.Context) bool {
	under := ctx.Value(UnderKey{})
	for ; ctx != nil && ctx.Value(UnderKey{}) == under; ctx = parent(ctx) {
		if ctx.Done() == nil {
			return true
		}
	}
	return false
}

// parent returns the context that ctx embeds, or nil.
func parent(ctx context.Context) context.Context {
	v := reflect.Indirect(reflect.ValueOf(ctx))
	if v.Kind() != reflect.Struct {
		return nil
	}
	field, found := v.Type().FieldByName("Context")
	if !found || !field.Anonymous {
		return nil
	}
	v, err := v.FieldByIndexErr(field.Index)
	if err != nil || !v.CanInterface() {
		return nil
	}
	embedded, _ := v.Interface().(context.Context)
	return embedded
}
