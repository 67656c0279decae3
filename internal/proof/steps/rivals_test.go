package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// crash kills the victim while a rival waits for the key.
func (x *trial) crash() {
	x.rivalReleases()
	result, waits := x.rivalAsks(key)
	if waits {
		x.kill()
	}
	x.rivalGranted(result())
	x.kill()
}

func (x *trial) kill() {
	x.cutShort()
	x.dead = true
	x.victim.Kill()
}

// freeze lets the rivals do all they can while the victim stands still.
func (x *trial) freeze() {
	before, files := x.victimsLocks(), x.victimsFiles()
	x.rivalReleases()
	_, err := x.rivals().Prune(x.Context())
	x.must(err)
	x.rivalUses("elsewhere")
	x.rivalTriesBeside(files)
	if now := x.victimsLocks(); !slices.Equal(now, before) {
		x.Fatalf("a living process is evicted: it had %q, and has %q", before, now)
	}
	x.thaw()
}

// freezeAndBreak takes the key from a victim that may be about to think it has it.
func (x *trial) freezeAndBreak() {
	x.rivalReleases()
	files := x.victimsFiles()
	x.broken = len(files.claims)+len(files.finished) > 0
	x.cutShort()
	_, err := x.rivals().Break(x.Context(), key)
	x.must(err)
	if now := x.victimsFiles(); len(now.claims) > 0 || !slices.Equal(now.idle, files.idle) {
		x.Fatalf("a break turns the victim's lock files from %+v into %+v", files, now)
	}
	for _, r := range x.requests {
		r.broken = r.held
	}
	x.rivalTriesBeside(x.victimsFiles())
	x.thaw()
}

// thaw lets the victim go on. A rival that holds the key keeps it until the victim
// has met it, so that an overlap would show.
func (x *trial) thaw() {
	x.victim.SetTrap(testproc.Trap{})
	x.awaitVictimAndRelease()
}

func (x *trial) awaitVictimAndRelease() {
	if x.rivalLease == nil {
		return
	}
	for _, r := range x.requests {
		x.awaitSleep(r)
		if r.Returned() {
			x.result(r)
		}
	}
	x.rivalReleases()
}

// victimsLocks returns the victim's lock files on the key.
func (x *trial) victimsLocks() []string { return x.victims("keys", key, "*.lock") }

// victims returns the owner records, or links to them, that name the victim.
func (x *trial) victims(pattern ...string) []string {
	paths, err := filepath.Glob(filepath.Join(x.dir, filepath.Join(pattern...)))
	x.must(err)
	return slices.DeleteFunc(paths, func(path string) bool {
		record, err := os.ReadFile(path)
		if !fsx.IsGone(err) {
			x.must(err)
		}
		return !strings.HasPrefix(string(record), fmt.Sprintln("pid", x.victim.PID))
	})
}

func (x *trial) rivals() *lockdir.Locker {
	if x.rival == nil {
		var err error
		x.rival, err = lockdir.Open(x.dir, x.config().Options()...)
		x.must(err)
	}
	return x.rival
}

func (x *trial) acquire(locks *lockdir.Locker, key string, opts ...lockdir.Option) (*lockdir.Lease, error) {
	ctx, cancel := context.WithTimeout(x.Context(), testproc.Patience)
	defer cancel()
	return locks.Acquire(ctx, key, opts...)
}

func (x *trial) rivalHolds(opts ...lockdir.Option) {
	x.Helper()
	lease, err := x.acquire(x.rivals(), key, opts...)
	x.must(err)
	x.rivalGranted(lease)
}

// rivalAsks starts a request, and returns when that waits or has returned.
func (x *trial) rivalAsks(keys ...string) (result func() *lockdir.Lease, waits bool) {
	ctx, cancel := context.WithTimeout(x.Context(), testproc.Patience)
	locks, waiting, done := x.rivals(), wake.New(), make(chan struct{})
	var lease *lockdir.Lease
	var err error
	go func() {
		defer close(done)
		defer cancel()
		lease, err = locks.AcquireAll(ctx, keys, lockdir.OnWait(func(lockdir.Status) { wake.Send(waiting) }))
	}()
	select {
	case <-waiting:
		waits = true
	case <-done:
	}
	return func() *lockdir.Lease {
		<-done
		x.must(err)
		return lease
	}, waits
}

// rivalTriesBeside checks that a claim keeps the rival out, and that an idle file does
// not. A finished one may do either, as any request can overwrite its word.
func (x *trial) rivalTriesBeside(files lockFiles) {
	free := len(files.claims) == 0
	x.rivalTries(free && len(files.finished) == 0, free)
}

func (x *trial) rivalTries(mustWin, mayWin bool) {
	// This spares the second that a stalled waiter is given.
	_ = os.Chtimes(filepath.Join(x.dir, "keys", key), time.Time{}, time.Now().Add(-time.Hour))
	switch lease, err := x.acquire(x.rivals(), key, lockdir.SkipIfBusy()); {
	case mustWin, mayWin && err == nil:
		x.must(err)
		x.rivalGranted(lease)
	case !errors.Is(err, lockdir.ErrBusy):
		x.Fatalf("a try against a frozen claim gives %v, not busy", err)
	}
}

func (x *trial) rivalReleases() {
	if act := x.beforeRelease; act != nil {
		x.beforeRelease = nil
		act()
	}
	if lease := x.rivalLease; lease != nil {
		x.rivalLease = nil
		x.must(lease.Release())
	}
}

func (x *trial) rivalUses(name string) {
	x.Helper()
	lease, err := x.acquire(x.rivals(), name)
	x.must(err)
	if name == key {
		x.rivalChecks(lease)
	}
	x.must(lease.Release())
	if name == key { // a frozen victim may yet return with an older token than another key's
		x.rise(lease.Token())
	}
}

func (x *trial) rivalGranted(lease *lockdir.Lease) {
	x.rivalLease, x.contested = lease, true
	if x.victimHolds() && lease.Mode() != store.Shared {
		x.Fatal("overlap: the rival is granted while the victim holds")
	}
	x.rise(lease.Token())
	x.rivalChecks(lease)
}

func (x *trial) victimHolds() bool {
	return !x.dead && slices.ContainsFunc(x.requests, func(r *request) bool { return r.held && !r.broken && r.wantsKey() })
}

func (x *trial) victimGranted(r *request, token lockdir.Token) {
	switch {
	case !r.wantsKey():
	case x.rivalLease == nil:
		x.rise(token)
	case !x.broken:
		x.Fatal("overlap: the victim is granted while the rival holds")
	case token >= x.rivalLease.Token():
		x.Fatalf("the broken victim has token %d, which would fence out its successor's %d", token, x.rivalLease.Token())
	}
}

func (x *trial) rise(token lockdir.Token) {
	x.Helper()
	if token <= x.highest {
		x.Fatalf("token %d follows %d", token, x.highest)
	}
	x.highest = token
}
