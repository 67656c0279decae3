package steps

import (
	"slices"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

// answer is what Abandoned has to say of the key. In every scenario, each rival asks.
type answer int

const (
	no answer = iota
	either
	yes
)

// recordScenarios are those that make or clear a record of abandoned work, or set a label.
var recordScenarios = []scenario{
	{"abandon", seam.Rename, func(x *trial) {
		r := x.result(x.ask(labelled))
		x.arm()
		x.abandon(r)
	}},
	{"abandon a resumed file", seam.Rename, func(x *trial) {
		x.victim.LeaveIdle(plain)
		r := x.result(x.ask(plain))
		x.arm()
		x.abandon(r)
	}},
	{"abandon an upgrade", seam.Rename, func(x *trial) {
		r := x.result(x.upgrade(x.result(x.ask(upgradable))))
		x.arm()
		x.abandon(r)
		x.release(x.requests[0])
	}},
	{"abandon a repair", seam.Rename, func(x *trial) {
		x.rivalAbandons()
		r := x.result(x.ask(plain))
		x.victimAsks(r)
		x.arm()
		x.abandon(r)
	}},
	{"clear a record", seam.Remove, func(x *trial) {
		x.rivalAbandons()
		r := x.result(x.ask(plain))
		x.arm()
		x.victimRepairs(r)
	}},
	{"release without asking", seam.Remove, func(x *trial) {
		x.rivalAbandons()
		r := x.result(x.ask(labelled))
		x.arm()
		x.release(r)
		x.close()
	}},
	{"ask as a reader", seam.List, func(x *trial) {
		x.rivalAbandons()
		r := x.result(x.ask(reading))
		x.arm()
		x.victimAsks(r)
		x.release(r)
	}},
	{"take over and repair", seam.Rename, func(x *trial) {
		x.victimUses("other")
		x.leaveRemains()
		x.arm()
		x.victimRepairs(x.result(x.ask(plain)))
	}},
	{"ask after a dead idle file", seam.List, func(x *trial) {
		x.victimUses("other")
		x.leaveDeadIdleFile()
		x.arm()
		x.victimRepairs(x.result(x.ask(plain)))
	}},
	{"set a first label", seam.Rename, func(x *trial) { x.relabel(plain) }},
	{"change a label", seam.Rename, func(x *trial) { x.relabel(labelled) }},
}

func (r *request) writes() bool { return r.wantsKey() && r.Mode == "" }

// doubt notes that there may be a record now.
func (x *trial) doubt() { x.owed = max(x.owed, either) }

// cutShort notes that the victim is about to be killed or broken.
func (x *trial) cutShort() {
	if x.dead {
		return
	}
	files := x.victimsFiles()
	for _, r := range x.requests {
		switch {
		case !r.writes() || r.broken:
		case r.held:
			x.owed = yes
		case len(files.claims) > 0:
			x.doubt() // It is in the instant of a claim or of a release.
		}
	}
}

func (x *trial) leaveDeadIdleFile() {
	dead := testproc.Start(x.T, x.config())
	dead.LeaveIdle(plain)
	dead.Kill()
	// Only the marks file tells that it was idle.
	if x.at > 0 && x.fault.name != crash && !x.fault.freezes() {
		x.doubt()
	}
}

func (x *trial) judgeAnswer(who string, want answer, writer *lockdir.Party) {
	x.Helper()
	switch {
	case want == yes && writer == nil:
		x.Fatalf("%s is not told of abandoned work", who)
	case want == no && writer != nil:
		x.Fatalf("%s is told of work abandoned by %v, though there is none", who, writer)
	}
}

// rivalChecks has a rival ask. If it is a writer, its release will clear the record.
func (x *trial) rivalChecks(lease *lockdir.Lease) {
	x.Helper()
	var writer *lockdir.Party
	if party, found := lease.Abandoned(); found {
		writer = &party
	}
	x.judgeAnswer("the rival", x.owed, writer)
	if lease.Mode().Writes() {
		x.owed = no
	}
}

func (x *trial) rivalAbandons() {
	lease, err := x.acquire(x.rivals(), key, lockdir.Label("unfinished"))
	x.must(err)
	x.must(lease.Abandon())
	x.owed = yes
}

// abandon owes a record from its first step on, whatever becomes of it.
func (x *trial) abandon(r *request) {
	r.held, x.owed = false, yes
	x.judge(x.call("abandon", r.Abandon), nil)
}

func (x *trial) victimAsks(r *request) {
	if !r.held {
		return
	}
	var writer *lockdir.Party
	x.must(x.call("the question", func() (err error) {
		writer, err = r.Abandoned()
		return err
	}))
	unreadable := x.struck && x.fault.errno != 0 && writer != nil && writer.PID == 0
	if !x.dead && !x.broken && !unreadable {
		x.judgeAnswer("the victim", x.owed, writer)
	}
}

func (x *trial) victimRepairs(r *request) {
	x.victimAsks(r)
	if !r.held || r.broken || x.dead {
		return
	}
	x.owed = min(x.owed, either)
	x.release(r)
	if !x.struck {
		x.owed = no
	}
}

// relabel checks that others see the new label after a success, and the old or the new one
// after a failure.
func (x *trial) relabel(a testproc.Ask) {
	const text = "new label"
	r := x.result(x.ask(a))
	x.arm()
	err := x.call("set label", func() error { return r.SetLabel(text) })
	x.judge(err, nil)
	x.disarm()
	if x.dead || x.broken {
		return
	}
	allowed := []string{text}
	if err != nil {
		allowed = append(allowed, a.Label)
	}
	st, err := x.rivals().Status(x.Context(), key)
	x.must(err)
	if len(st.Holders) != 1 || !slices.Contains(allowed, st.Holders[0].Label) {
		x.Fatalf("the holders are %v, want one with a label of %q", st.Holders, allowed)
	}
}
