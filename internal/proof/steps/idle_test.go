package steps

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

var reading = testproc.Ask{Key: key, Mode: "shared"}

// idleScenarios are those in which a lock file is idle. The victim's last until the
// script lets them expire.
var idleScenarios = []scenario{
	{"leave a file idle", seam.Mark, func(x *trial) {
		x.victim.Linger()
		x.victimUses(key)
		x.arm()
		x.victimUses(key)
	}},
	{"resume an idle file", seam.Unmark, func(x *trial) {
		x.victim.LeaveIdle(plain)
		x.arm()
		x.victimUses(key)
	}},
	{"resume with a try", seam.Unmark, func(x *trial) {
		x.victim.LeaveIdle(plain)
		x.arm()
		x.result(x.ask(trying))
	}},
	{"resume after a rival", seam.Unmark, func(x *trial) {
		x.victim.LeaveIdle(labelled)
		x.rivalUses(key)
		x.arm()
		x.release(x.result(x.ask(labelled)))
	}},
	{"resume against a rival", seam.Unmark, func(x *trial) {
		x.victim.LeaveIdle(plain)
		x.rivalHolds()
		x.waitBehindRival(plain)
	}},
	{"resume for two readers", seam.Mark, func(x *trial) {
		x.victim.LeaveIdle(reading)
		x.arm()
		first := x.result(x.ask(reading))
		second := x.result(x.ask(reading))
		x.release(first)
		x.release(second)
	}},
	{"pass a resumed file on", seam.Mark, func(x *trial) {
		x.victim.LeaveIdle(plain)
		x.passOn()
		x.release(x.requests[1])
	}},
	{"claim beside its own idle file", seam.Link, func(x *trial) {
		x.victim.LeaveIdle(reading)
		x.arm()
		x.victimUses(key)
	}},
	{"expire an idle file", seam.Unmark, func(x *trial) {
		x.victim.LeaveIdle(labelled)
		x.arm()
		x.expire()
	}},
	{"close with an idle file", seam.Unmark, func(x *trial) {
		x.victim.LeaveIdle(plain)
		x.arm()
		x.close()
	}},
	{"prune a dead idle file", seam.Remove, func(x *trial) {
		x.victimUses("other")
		x.leaveDeadIdleFile()
		x.arm()
		x.judge(x.call("prune", x.victim.Prune), nil)
	}},
	{"stand by and be handed the key", testproc.StandBy, func(x *trial) {
		x.lingerBehindRival()
		x.waitBehindRival(labelled)
	}},
	{"stand by and time out", testproc.StandBy, func(x *trial) {
		x.lingerBehindRival()
		x.arm()
		r := x.ask(plain)
		x.awaitSleep(r)
		x.expire()
		x.await("the victim withdraws", func() bool { return x.took(seam.Watch) || r.Returned() })
		x.rivalReleases()
		x.result(r)
	}},
	{"stand by and give up", testproc.StandBy, func(x *trial) {
		x.lingerBehindRival()
		x.giveUp(plain)
	}},
	{"stand by for two goroutines", testproc.StandBy, func(x *trial) {
		x.lingerBehindRival()
		x.arm()
		first := x.ask(plain)
		x.awaitSleep(first)
		second := x.ask(plain)
		x.rivalReleases()
		x.release(x.result(first))
		x.result(second)
	}},
	{"hand off to one that stands by", seam.Finish, func(x *trial) {
		x.needStandingBy()
		r := x.result(x.ask(plain))
		x.successorStandsBy()
		x.arm()
		x.release(r)
		x.disarm()
		x.rivalReleases()
	}},
}

func (x *trial) needStandingBy() {
	if x.unordered || !marks.CanSleep {
		x.Skip("nobody stands by here")
	}
}

func (x *trial) lingerBehindRival() {
	x.needStandingBy()
	x.victimUses("other")
	x.rivalHolds()
	x.victim.Linger()
}

func (x *trial) expire() { x.must(x.call("the expiry", x.victim.Expire)) }

// successorStandsBy has a third process stand by behind the victim, with no time limit.
// What becomes of it is judged when the rivals next act.
func (x *trial) successorStandsBy() {
	p := testproc.Start(x.T, x.config())
	p.Linger()
	r := p.Ask(plain)
	testproc.Eventually(x.T, "the successor sleeps", func() bool { return took(p, testproc.StandBy, seam.Watch) })
	// It does not if its finish word happens to be the victim's too.
	standsBy := took(p, testproc.StandBy)

	x.beforeRelease = func() {
		defer p.Kill()
		x.doubt() // It may be killed in its claim.
		switch {
		case !x.struck:
		case x.fault.name == crash:
			x.kill()
		case x.fault.freezes() && (!standsBy || len(x.victimsFiles().claims) > 0):
			r.Cancel()
			if token, err := r.Result(); standsBy && !errors.Is(err, context.Canceled) {
				x.Fatalf("before the release, the successor gets %d, %v", token, err)
			}
			return
		case !x.fault.freezes():
			x.must(p.Expire()) // The fault may have cost it the direct wake-up.
		}
		x.rise(r.Granted())
		x.must(r.Release())
	}
}

// lockFiles are the victim's on the key, by what the marks file says of them.
type lockFiles struct{ claims, idle, finished []string }

func (x *trial) victimsFiles() (files lockFiles) {
	paths := x.victimsLocks()
	if len(paths) == 0 {
		return files
	}
	dir, err := fsx.OpenDir(x.dir)
	x.must(err)
	table := marks.OpenExisting(dir, "marks", os.O_RDONLY)
	for _, path := range paths {
		switch mark := table.Mark(filepath.Dir(path), key, filepath.Base(path)); {
		case table.Finished(mark):
			files.finished = append(files.finished, path)
		case table.IsSet(mark):
			files.idle = append(files.idle, path)
		default:
			files.claims = append(files.claims, path)
		}
	}
	x.must(errors.Join(table.Close(), dir.Close()))
	return files
}

// emptyMarks makes every use of the marks file's mappings fault from now on.
func (x *trial) emptyMarks() { x.harmMarks(func(path string) error { return os.Truncate(path, 0) }) }

// deleteMarks leaves the victim with another marks file than those who come later.
func (x *trial) deleteMarks() { x.harmMarks(os.Remove) }

func (x *trial) harmMarks(harm func(path string) error) {
	// Windows protects a file that is mapped.
	if runtime.GOOS != "windows" {
		if err := harm(filepath.Join(x.dir, "marks")); !errors.Is(err, os.ErrNotExist) {
			x.must(err)
		}
	}
	if x.rivalLease == nil && x.beforeRelease == nil {
		x.must(x.rivals().Close()) // The next opens a new marks file.
		x.rival = nil
		x.rivalTries(len(x.victimsLocks()) == 0, true)
	}
	// Its idle files may now look like holders, which is for as long as they last.
	x.victim.SetTrap(testproc.Trap{})
	x.must(x.victim.Expire())
	x.awaitVictimAndRelease()
}

// took reports whether p has begun one of ops since its last SetTrap.
func took(p *testproc.Proc, ops ...seam.Op) bool {
	steps, _ := p.Steps()
	return slices.ContainsFunc(steps, func(s testproc.Step) bool { return slices.Contains(ops, s.Op) })
}

func (x *trial) took(ops ...seam.Op) bool { return took(x.victim, ops...) }
