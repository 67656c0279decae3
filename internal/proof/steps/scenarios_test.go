package steps

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

const key = "key"

// scenario is something that the victim does. Its steps count from the call of arm.
type scenario struct {
	name    string
	reaches seam.Op // proves that it does what its name says
	script  func(*trial)
}

var (
	plain      = testproc.Ask{Key: key}
	labelled   = testproc.Ask{Key: key, Label: "label"}
	trying     = testproc.Ask{Key: key, Try: true}
	upgradable = testproc.Ask{Key: key, Mode: "upgradable"}
)

var scenarios = []scenario{
	{"open a fresh directory", seam.Sync, func(x *trial) {
		x.arm()
		x.result(x.ask(plain))
	}},
	{"open a fresh shared directory", seam.Rename, func(x *trial) {
		x.shareDir()
		x.arm()
		x.result(x.ask(plain))
	}},
	{"open an existing directory", seam.Map, func(x *trial) {
		x.rivalUses(key)
		x.arm()
		x.result(x.ask(plain))
	}},
	{"open an existing shared directory", seam.Rename, func(x *trial) {
		x.shareDir()
		x.rivalUses("other")
		x.arm()
		x.result(x.ask(plain))
	}},
	{"acquire", seam.Link, func(x *trial) {
		x.victimUses(key)
		x.arm()
		x.result(x.ask(plain))
	}},
	{"acquire with a label", seam.Write, func(x *trial) {
		x.victimUses("other")
		x.arm()
		x.result(x.ask(labelled))
	}},
	{"acquire two keys", seam.Link, func(x *trial) {
		x.victimUses(key)
		x.arm()
		x.result(x.ask(testproc.Ask{Keys: []string{key, "other"}}))
	}},
	{"wait", seam.Watch, func(x *trial) {
		x.victimUses(key)
		x.rivalHolds()
		x.waitBehindRival(labelled)
	}},
	{"give up", seam.Watch, func(x *trial) {
		x.victimUses("other")
		x.rivalHolds()
		x.giveUp(labelled)
	}},
	{"try a free key", seam.Link, func(x *trial) {
		x.victimUses(key)
		x.arm()
		x.result(x.ask(trying))
	}},
	{"try a held key", seam.Lock, func(x *trial) {
		x.victimUses(key)
		x.rivalHolds()
		x.arm()
		x.result(x.ask(trying))
	}},
	{"upgrade", seam.Watch, func(x *trial) {
		base := x.result(x.ask(upgradable))
		x.rivalHolds(lockdir.Shared())
		x.arm()
		r := x.upgrade(base)
		x.awaitSleep(r)
		x.rivalReleases()
		x.release(x.result(r))
	}},
	{"claim beside an upgrade", seam.Remove, func(x *trial) {
		x.makeVictimBold()
		x.rivalHolds(lockdir.Upgradable())
		x.beforeRelease = func() {
			if up, err := x.rivalLease.Upgrade(x.Context(), lockdir.SkipIfBusy()); !errors.Is(err, lockdir.ErrBusy) {
				x.must(err)
				x.rise(up.Token())
			}
		}
		x.waitBehindRival(upgradable)
	}},
	{"claim behind two keys", seam.Remove, func(x *trial) {
		x.makeVictimBold()
		last, err := x.acquire(x.rivals(), "other")
		x.must(err)
		both, _ := x.rivalAsks(key, "other")
		x.beforeRelease = func() {
			x.must(last.Release())
			x.rivalGranted(both())
		}
		x.waitBehindRival(plain)
	}},
	{"release and close", seam.Rmdir, func(x *trial) {
		x.rivalHolds()
		r := x.ask(labelled)
		x.awaitSleep(r) // so that it has a ticket too
		x.rivalReleases()
		x.result(r)
		x.arm()
		x.release(r)
		x.close()
	}},
	{"pass a lock file on", seam.Draw, (*trial).passOn},
	{"take over", seam.Remove, func(x *trial) {
		x.victimUses("other")
		x.leaveRemains()
		x.arm()
		x.result(x.ask(trying))
	}},
	{"sweep", seam.Rmdir, func(x *trial) {
		x.leaveRemains()
		x.arm()
		x.result(x.ask(testproc.Ask{Key: "other"}))
	}},
	{"prune", seam.Rmdir, func(x *trial) {
		x.victimUses("other")
		x.leaveRemains()
		x.arm()
		x.judge(x.call("prune", x.victim.Prune), nil)
	}},
	{"reserve tokens", seam.Sync, func(x *trial) {
		x.victimUses(key)
		x.useUpTokens()
		x.arm()
		x.result(x.ask(plain))
	}},
}

// makeVictimBold leaves the victim to claim the key before it looks, as it does
// while a key seems uncontended.
func (x *trial) makeVictimBold() {
	x.rivalUses("other") // or its first request would sweep away the victim's idle directory
	x.victimUses(key)
}

func (x *trial) waitBehindRival(a testproc.Ask) {
	x.arm()
	r := x.ask(a)
	x.awaitSleep(r)
	x.rivalReleases()
	x.result(r)
}

func (x *trial) giveUp(a testproc.Ask) {
	x.arm()
	r := x.ask(a)
	x.awaitSleep(r)
	x.cancel(r)
	x.result(r)
}

// passOn has one goroutine of the victim release to another.
func (x *trial) passOn() {
	first := x.result(x.ask(plain))
	second := x.ask(plain)
	x.await("the second request queues", func() bool {
		st, err := x.victim.Status(key)
		x.must(err)
		return len(st.Waiters) == 1
	})
	x.arm()
	x.release(first)
	x.result(second)
}

// remainsOfTheDead returns a directory in which a holder and a waiter were killed.
func remainsOfTheDead(t *testing.T) string {
	c := testproc.Config{Dir: t.TempDir()}
	holder, waiter := testproc.Start(t, c), testproc.Start(t, c)
	holder.Hold(labelled)
	waiter.SetTrap(testproc.Trap{Op: seam.Watch, At: 1})
	waiter.Ask(plain)
	waiter.AwaitTrap()
	waiter.Kill()
	holder.Kill()
	return c.Dir
}

func (x *trial) leaveRemains() {
	x.owed = yes
	for _, sub := range []string{"owners", "keys"} {
		x.must(os.CopyFS(filepath.Join(x.dir, sub), os.DirFS(filepath.Join(x.remains, sub))))
	}
}

func (x *trial) shareDir() {
	if runtime.GOOS == "windows" {
		x.Skip("there are no mode bits to share a directory with")
	}
	x.must(os.Mkdir(x.dir, 0o700))
	x.must(os.Chmod(x.dir, 0o770))
	x.shared = true
}

// checkPermissions makes sure that another user of a shared directory could go on
// from here: whatever has a name that counts has the directory's permissions.
func (x *trial) checkPermissions() {
	if !x.shared {
		return
	}
	root, err := os.Stat(x.dir)
	x.must(err)
	top, _ := filepath.Glob(filepath.Join(x.dir, "*"))
	below, _ := filepath.Glob(filepath.Join(x.dir, "*", "*"))
	for _, path := range append(top, below...) {
		info, err := os.Stat(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		x.must(err)
		if !strings.HasPrefix(info.Name(), ".") && info.Mode()&0o666 != root.Mode()&0o666 {
			x.Fatalf("%s has mode %v in a directory of mode %v", path, info.Mode(), root.Mode())
		}
	}
}

// useUpTokens ends the reservation at the last token, as a quiet spell would, so
// that the next token needs a new one.
func (x *trial) useUpTokens() {
	const lastAt, reservedAt, durableAt = 16, 24, 32
	f, err := os.OpenFile(filepath.Join(x.dir, "fence"), os.O_RDWR, 0)
	x.must(err)
	last := make([]byte, 8)
	_, err = f.ReadAt(last, lastAt)
	x.must(err)
	for _, at := range []int64{durableAt, reservedAt} {
		_, err = f.WriteAt(last, at)
		x.must(err)
	}
	x.must(f.Close())
}
