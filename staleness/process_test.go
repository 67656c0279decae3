//go:build (linux || darwin || windows) && !lockdir_portable

package staleness_test

import (
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/staleness"
)

func TestThePIDCheckNeedsEveryPartOfTheIdentity(t *testing.T) {
	o := startOwner(t, testproc.Config{})
	reused, foreign, unknown, nobody := o.process, o.process, o.process, o.process
	reused.Start--
	foreign.Namespace += "x"
	unknown.Start = 0
	nobody.PID = 0
	var exits staleness.Exits
	defer exits.Close()
	for p, want := range map[staleness.Process]staleness.Sighting{
		o.process: staleness.Running, reused: staleness.Ended,
		foreign: staleness.OutOfSight, unknown: staleness.OutOfSight, nobody: staleness.OutOfSight,
	} {
		if got := p.Find(); got != want {
			t.Errorf("%+v is found as %v, want %v", p, got, want)
		}
		// A running process keeps even a record that has lost its kernel lock.
		write(t, o.dir, "copy", p)
		examine(t, o.dir, "copy", want != staleness.Running)
		if _, ok := exits.Watch(p, wake.New()); ok != (want == staleness.Running) {
			t.Errorf("%+v can be watched: %v", p, ok)
		}
	}
	if !staleness.Self().IsSelf() || o.process.IsSelf() {
		t.Error("IsSelf is wrong")
	}
	o.Kill()
	if got := o.process.Find(); got != staleness.Ended {
		t.Errorf("after its death it is found as %v", got)
	}
}

func watch(t *testing.T, exits *staleness.Exits, p staleness.Process) (c chan struct{}, stop func()) {
	t.Helper()
	c = wake.New()
	stop, ok := exits.Watch(p, c)
	if !ok {
		t.Fatalf("%+v cannot be watched", p)
	}
	return c, stop
}

func TestAnExitWakesItsSleepersAndNoOthers(t *testing.T) {
	victim, bystander := startOwner(t, testproc.Config{}), startOwner(t, testproc.Config{})
	var exits staleness.Exits
	defer exits.Close()
	left, stop := watch(t, &exits, victim.process)
	stop() // the next takes up an idle watch
	first, stopFirst := watch(t, &exits, victim.process)
	second, stopSecond := watch(t, &exits, victim.process)
	other, _ := watch(t, &exits, bystander.process)
	if len(first) > 0 {
		t.Error("woken while it runs")
	}
	victim.KillUnreaped()
	testproc.Woken(t, first)
	testproc.Woken(t, second)
	stopFirst()
	stopSecond()
	if len(left)+len(other) > 0 {
		t.Error("the wrong sleeper was woken")
	}
	if _, ok := exits.Watch(victim.process, first); ok {
		t.Error("a dead process can be watched")
	}
}

func TestCloseWakesSleepersAndAllowsANewStart(t *testing.T) {
	o := startOwner(t, testproc.Config{})
	var exits staleness.Exits
	defer exits.Close()
	c, stop := watch(t, &exits, o.process)
	exits.Close()
	testproc.Woken(t, c)
	c, _ = watch(t, &exits, o.process)
	stop()
	o.Kill()
	testproc.Woken(t, c)
}
