package locktest

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/lockdir/lockdir"
)

// holding is a test's lease, which other tests may borrow.
type holding struct {
	user  *user
	lease *lockdir.Lease
	users int // The test and its borrowers. The last of them releases the lease.
}

// held is the holdings of the tests that are running in this process. Its mutex also
// guards their counts of users.
var held = struct {
	sync.Mutex
	all map[*holding]bool
}{all: map[*holding]bool{}}

// keep holds lease until t ends.
func keep(t testing.TB, u *user, lease *lockdir.Lease) {
	t.Helper()
	h := &holding{user: u, lease: lease, users: 1}
	held.Lock()
	held.all[h] = true
	held.Unlock()
	t.Cleanup(func() {
		t.Helper()
		held.Lock()
		delete(held.all, h)
		held.Unlock()
		report(t, h.leave())
	})
}

// borrow makes the caller a user of h, unless h's test has ended.
func (h *holding) borrow() bool {
	held.Lock()
	defer held.Unlock()
	if !held.all[h] {
		return false
	}
	h.users++
	return true
}

// leave ends one use of h, and reports a loss of the lease as Release does.
func (h *holding) leave() error {
	held.Lock()
	h.users--
	last := h.users == 0
	held.Unlock()
	if last {
		return h.lease.Release()
	}
	if err := h.lease.Verify(); !errors.Is(err, lockdir.ErrReleased) {
		return err
	}
	return nil
}

// above returns the live holdings on key of u's test, and of those whose names say
// that they may enclose it.
func (u *user) above(key string) (found []*holding) {
	if u.test == nil {
		return nil
	}
	held.Lock()
	defer held.Unlock()
	for h := range held.all {
		sameLock := h.lease.Key() == key && h.user.Dir() == u.Dir()
		if sameLock && h.lease.Context().Err() == nil && strings.HasPrefix(u.test.Name()+"/", h.user.test.Name()+"/") {
			found = append(found, h)
		}
	}
	return found
}
