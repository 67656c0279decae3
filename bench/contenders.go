//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
	"github.com/nightlyone/lockfile"
	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/store"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

// contender is a lock to measure: one of lockdir's, or a peer.
type contender struct {
	name    string
	handle  func(*trial, request) handle
	period  time.Duration                             // if it polls
	open    func(dir string) (*lockdir.Locker, error) // if it is lockdir's
	wrapper func(*trial) []string                     // runs a command under the key
}

// request is what a handle asks for. Of the peers, only gofrs/flock is given
// tries and the shared mode.
type request struct {
	key  string
	mode lockdir.Mode
	try  bool
}

// handle takes a lock each time it is called. A try that fails returns nil. What
// a program would set up once is done when the handle is made.
type handle func() releaser

func (h handle) cycle() { check(h().Release()) }

type releaser interface{ Release() error }

type releaseFunc func() error

func (f releaseFunc) Release() error { return f() }

func (t *trial) takeAll(keys []string, mode lockdir.Mode) []releaser {
	held := make([]releaser, len(keys))
	for i, key := range keys {
		held[i] = t.handle(key, mode)()
	}
	return held
}

// takeAtOnce asks for each key in a goroutine of its own.
func (t *trial) takeAtOnce(keys []string) []releaser {
	held := make([]releaser, len(keys))
	var done sync.WaitGroup
	for i, key := range keys {
		take := t.handle(key, store.Exclusive)
		done.Go(func() { held[i] = take() })
	}
	done.Wait()
	return held
}

func releaseAll(held []releaser) {
	for _, r := range held {
		check(r.Release())
	}
}

func otherKey(i int) string { return "other-" + strconv.Itoa(i) }

func otherKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = otherKey(i)
	}
	return keys
}

func (t *trial) path(key string) string { return filepath.Join(t.Dir, key) }

// contenders lets a child process find one by name.
var contenders = map[string]*contender{}

func enlist(c contender) *contender {
	contenders[c.name] = &c
	return &c
}

var (
	ordered      = onDisk("lockdir")
	unordered    = onDisk("lockdir, Unordered", lockdir.Unordered())
	writersFirst = onDisk("lockdir, WritersFirst", lockdir.WritersFirst())
	released     = onDisk(fmt.Sprintf("lockdir at %.7s", releasedCommit)) // its trials run in another program
	inMemory     = enlist(contender{name: "lockdir, InMemory", handle: lease,
		open: func(string) (*lockdir.Locker, error) { return lockdir.InMemory(), nil }})

	blocking     = enlist(contender{name: "gofrs/flock", handle: gofrs})
	polling1     = enlist(contender{name: "gofrs/flock, polling 1 ms", handle: gofrs, period: time.Millisecond})
	polling10    = enlist(contender{name: "gofrs/flock, polling 10 ms", handle: gofrs, period: 10 * time.Millisecond})
	lockedFile   = enlist(contender{name: "lockedfile", handle: lockedMutex})
	nightlyone   = enlist(contender{name: "nightlyone/lockfile", handle: pidFile, period: time.Millisecond})
	replacing    = enlist(contender{name: "flock + counter file, replaced", handle: replacedCounter})
	overwriting  = enlist(contender{name: "flock + counter file, overwritten", handle: overwrittenCounter})
	weighted     = enlist(contender{name: "x/sync/semaphore", handle: oneSlot})
	floor        = enlist(contender{name: "a bare link and unlink", handle: bareLink})
	unfenced     = enlist(contender{name: "natefinch/atomic, no fencing"})
	flockCommand = enlist(contender{name: "flock(1)", handle: gofrs,
		wrapper: func(t *trial) []string { return []string{"flock", t.path(key)} }})
	bareWrapper = enlist(contender{name: "a Go wrapper that takes no lock",
		wrapper: func(t *trial) []string { return []string{t.program("bare")} }})
)

func onDisk(name string, opts ...lockdir.LockerOption) *contender {
	return enlist(contender{
		name:    name,
		handle:  lease,
		open:    func(dir string) (*lockdir.Locker, error) { return lockdir.Open(dir, opts...) },
		wrapper: func(t *trial) []string { return []string{t.program("lockdir"), "run", "-d", t.Dir, key, "--"} },
	})
}

func lease(t *trial, r request) handle {
	var opts []lockdir.Option
	switch {
	case r.mode == store.Shared:
		opts = append(opts, lockdir.Shared())
	case r.mode.Slots() > 0:
		opts = append(opts, lockdir.Slots(r.mode.Slots()))
	}
	if r.try {
		opts = append(opts, lockdir.SkipIfBusy())
	}
	locks := t.locks()
	return func() releaser {
		l, err := locks.Acquire(background, r.key, opts...)
		if r.try && errors.Is(err, lockdir.ErrBusy) {
			return nil
		}
		expect("the lease has a token", must(l, err).Token() != 0, true)
		return l
	}
}

func gofrs(t *trial, r request) handle {
	f := flock.New(t.path(r.key))
	unlock := releaseFunc(f.Unlock)
	return func() releaser {
		switch {
		case r.try:
			granted := must(f.TryLock())
			if !granted {
				return nil
			}
		case r.mode == store.Shared:
			check(f.RLock())
		case t.contender.period > 0:
			must(f.TryLockContext(background, t.contender.period))
		default:
			check(f.Lock())
		}
		return unlock
	}
}

func lockedMutex(t *trial, r request) handle {
	mu := lockedfile.MutexAt(t.path(r.key))
	return func() releaser {
		unlock := must(mu.Lock())
		return releaseFunc(func() error { unlock(); return nil })
	}
}

// pidFile retries after a sleep, as nightlyone/lockfile leaves to its callers.
func pidFile(t *trial, r request) handle {
	f := must(lockfile.New(t.path(r.key)))
	unlock := releaseFunc(f.Unlock)
	return func() releaser {
		for {
			err := f.TryLock()
			if _, busy := errors.AsType[lockfile.TemporaryError](err); !busy && !errors.Is(err, fs.ErrNotExist) {
				return must(unlock, err)
			}
			time.Sleep(t.contender.period)
		}
	}
}

// counted gives flock a token that survives power loss: under the lock, it reads
// a number and saves the next. Save must keep the width.
func counted(t *trial, r request, read func() []byte, save func(string)) handle {
	take := gofrs(t, r)
	save(fmt.Sprintf("%020d", 0))
	return func() releaser {
		held := take()
		save(fmt.Sprintf("%020d", must(strconv.ParseUint(string(read()), 10, 64))+1))
		return held
	}
}

// replacedCounter saves in the usual way: write, sync, rename.
func replacedCounter(t *trial, r request) handle {
	path := t.path("counter")
	return counted(t, r,
		func() []byte { return must(os.ReadFile(path)) },
		func(n string) { check(atomic.WriteFile(path, strings.NewReader(n))) })
}

// overwrittenCounter saves in the cheapest way, and trusts a sector to be written whole.
func overwrittenCounter(t *trial, r request) handle {
	f, buffer := must(os.Create(t.path("counter"))), make([]byte, 20)
	return counted(t, r,
		func() []byte { return buffer[:must(f.ReadAt(buffer, 0))] },
		func(n string) {
			must(f.WriteAt([]byte(n), 0))
			check(unix.Fdatasync(int(f.Fd())))
		})
}

var theSemaphore = semaphore.NewWeighted(1)

// oneSlot has no keys, so it is only given work on one.
func oneSlot(*trial, request) handle {
	release := releaseFunc(func() error { theSemaphore.Release(1); return nil })
	return func() releaser { return must(release, theSemaphore.Acquire(background, 1)) }
}

// bareLink is no lock. It is the least that any lock made of files can cost.
func bareLink(t *trial, r request) handle {
	check(os.WriteFile(t.path("owner"), nil, 0o600))
	dir := must(unix.Open(t.Dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0))
	unlink := releaseFunc(func() error { return unix.Unlinkat(dir, r.key, 0) })
	return func() releaser { return must(unlink, unix.Linkat(dir, "owner", dir, r.key, 0)) }
}
