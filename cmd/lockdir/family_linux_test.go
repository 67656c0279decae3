//go:build !lockdir_portable

package main

import (
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/internal/procstat"
	"github.com/lockdir/lockdir/internal/testproc"
)

// unshared starts a script in a mount namespace, and whichever others the flags of
// unshare(1) ask for.
func (w *world) unshared(script string, flags ...string) *session {
	testproc.NeedRoot(w)
	argv := append([]string{"unshare", "--mount", "--propagation=private"}, flags...)
	return w.start(w.command(append(argv, "sh", "-c", script)...))
}

const (
	hideProc = "mount -t tmpfs none /proc && "
	// closer is a command that closes its descriptors, as ssh does.
	closer = `bash -c 'for fd in {3..99}; do eval "exec $fd>&-"; done; exec helper catch'`
)

func TestPID1ReapsOrphans(t *testing.T) {
	w := newWorld(t)
	// A zombie has an entry in /proc, and the output of $(...) ends when the orphan does.
	s := w.unshared(`exec lockdir run k -c 'orphan=$(true & echo $!); while [ -e /proc/$orphan ]; do sleep .01; done; echo reaped by $PPID.'`,
		"--pid", "--fork", "--kill-child", "--mount-proc")
	s.Match(`reaped by 1\.`)
	s.wantExit(0)
}

func TestWithoutProcAJobThatWasCutShortKeepsItsKey(t *testing.T) {
	w := newWorld(t)
	s := w.unshared(hideProc + `exec lockdir run k -c 'helper catch; echo done'`)
	s.ready()
	must(t, s.Process.Signal(syscall.SIGTERM))
	w.wantKeptForStep(s)
	s.wantExit(143)
}

func TestWithoutProcACommandThatClosesItsDescriptorsKeepsTheKey(t *testing.T) {
	w := newWorld(t)
	s := w.unshared(hideProc + "exec lockdir run k -- " + closer)
	s.ready()
	s.flush(s.Process.Pid)
	must(t, s.Process.Kill())
	w.wantKeptForStep(s)
}

func TestACommandThatClosesItsDescriptorsKeepsOutAnotherPIDNamespace(t *testing.T) {
	w := newWorld(t)
	s := w.start(w.command("sh", "-c", "exec lockdir run k -- "+closer))
	s.ready()
	s.flush(s.Process.Pid)
	must(t, s.Process.Kill())
	next := w.unshared("exec lockdir run k -- echo overlap", "--pid", "--fork", "--kill-child", "--mount-proc")
	next.Match("lockdir: waiting|overlap")
	next.wantCount("overlap", 0)
	s.Say("quit")
	next.wantExit(0)
}

func TestADescendantWithoutTheDescriptorKeepsTheKeyIfRunIsThenKilled(t *testing.T) {
	need(t, "bash")
	w := newWorld(t)
	s := w.script(closer + "; echo done")
	s.ready()
	must(t, s.Process.Signal(syscall.SIGTERM))
	s.Match("the command has ended")
	must(t, s.Process.Kill())
	w.wantKeptForStep(s)
}

func TestLostLeaseEndsOrphansBeforeRunEnds(t *testing.T) {
	w := newWorld(t)
	s := w.script("("+step+" &); mkfifo never; read line <never", "--grace", ".1")
	orphan := s.ready()
	w.evict("k")
	s.wantExit(exitLost)
	if stat, exists := procstat.Read(orphan); exists && !stat.Ended {
		t.Error("the orphan still runs")
	}
}

func TestRareSignalsReachTheCommandOnce(t *testing.T) {
	w := newWorld(t)
	s := w.script("exec helper catch")
	s.ready()
	wrapper := s.Process.Pid
	s.flush(wrapper)
	signals := []syscall.Signal{syscall.SIGABRT, syscall.SIGPWR, syscall.SIGWINCH, syscall.SIGSEGV, syscall.SIGXCPU, 35, 64}
	for round, target := range []int{wrapper, -wrapper} {
		for _, sig := range signals {
			must(t, syscall.Kill(target, sig))
			s.Match(got(sig) + "|goroutine ")
			s.wantCount("goroutine ", 0)
		}
		s.flush(wrapper)
		for _, sig := range signals {
			s.wantCount(got(sig), round+1)
		}
	}
}
