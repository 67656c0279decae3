package locktest

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/deadlock"
	"github.com/lockdir/lockdir/internal/option"
)

// held is the leases of this process's tests.
var held = struct {
	sync.Mutex
	by map[*lockdir.Lease]*user
}{by: map[*lockdir.Lease]*user{}}

func (u *user) remember(lease *lockdir.Lease) (forget func()) {
	held.Lock()
	defer held.Unlock()
	held.by[lease] = u
	return func() {
		held.Lock()
		defer held.Unlock()
		delete(held.by, lease)
	}
}

// leases returns the contexts of the leases that cannot end before u's test does.
func (u *user) leases() (contexts []context.Context) {
	held.Lock()
	defer held.Unlock()
	for lease, holder := range held.by {
		if encloses(holder.test, u.test) {
			contexts = append(contexts, lease.Context())
		}
	}
	return contexts
}

// under returns a context whose requests are under those leases. ctx must be one that can
// be cancelled.
func (u *user) under(ctx context.Context) context.Context {
	return context.WithValue(ctx, deadlock.UnderKey{}, &deadlock.Test{Leases: u.leases, Cutoff: u.cutoff()})
}

// try asks for key once. Where a wait could never end, it fails as a deadlock.
func (u *user) try(key string, opts []lockdir.Option) (*lockdir.Lease, error) {
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	strict := func(o *option.Set) { o.Strict = true }
	return u.Acquire(u.under(ctx), key, append(with(opts, lockdir.SkipIfBusy()), strict)...)
}

// encloses reports whether inner is outer, or a subtest of it at any depth.
func encloses(outer, inner testing.TB) bool {
	if inner == nil || !strings.HasPrefix(inner.Name()+"/", outer.Name()+"/") {
		return false
	}
	// Names are not enough: the siblings "users" and "users/1" look related.
	outers, inners := lineage(outer), lineage(inner)
	return outers == nil || inners == nil || slices.Contains(inners, outers[0])
}

// lineage identifies t and the tests that enclose it, innermost first. Package
// testing does not export that, so it is read from the fields, which never change.
// It is nil for a TB of another package.
func lineage(t testing.TB) (tests []uintptr) {
	switch t.(type) {
	case *testing.T, *testing.B, *testing.F:
	default:
		return nil
	}
	for v := reflect.ValueOf(t).Elem().FieldByName("common"); v.Kind() == reflect.Struct; {
		parent := v.FieldByName("parent")
		if parent.Kind() != reflect.Pointer {
			return nil
		}
		tests, v = append(tests, v.UnsafeAddr()), parent.Elem()
	}
	return tests
}
