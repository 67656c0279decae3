package failures

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/testproc"
)

// container starts a process as PID 1 of a new PID namespace.
var container = []string{"unshare", "--pid", "--mount-proc", "--fork", "--kill-child"}

func TestHolderOutOfSightKeepsItsKeyUntilItDies(t *testing.T) {
	t.Parallel()
	for name, wrap := range map[string][]string{
		"another PID namespace":  container,
		"with the host's /proc":  {"unshare", "--pid", "--fork", "--kill-child"},
		"another time namespace": {"unshare", "--time", "--boottime=86400", "--fork", "--kill-child"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testproc.NeedRoot(t)
			s := newScene(t)
			s.keepsUntilDeath(s.start(wrap...), s.start())
		})
	}
}

func TestContainersWithTheSamePIDAreToldApart(t *testing.T) {
	t.Parallel()
	testproc.NeedRoot(t)
	s := newScene(t)
	first, second := s.start(container...), s.start(container...)
	token := first.Hold(exclusive).Granted()
	if holders := s.status().Holders; len(holders) != 1 || holders[0].PID != 1 {
		t.Fatalf("holders: %v, want PID 1", holders)
	}
	s.busy(second)
	first.Kill()
	restarted := s.start(container...)
	s.follows(restarted.Ask(exclusive), token)
	s.busy(second)
}

func TestHolderWithBracketsInItsNameKeepsItsKeyUntilItDies(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	program, err := os.Executable()
	s.must(err)
	odd := s
	odd.Program = filepath.Join(t.TempDir(), "a) Z 1 (b) (")
	s.must(os.Symlink(program, odd.Program))
	holder := odd.start()
	held := holder.Hold(exclusive)
	if h := s.status().Holders; len(h) != 1 || h[0].Program != filepath.Base(odd.Program) || h[0].Orphaned {
		t.Fatalf("holders: %v", h)
	}
	s.must(held.Release())
	s.keepsUntilDeath(holder, s.start())
}

func TestReusedPIDIsTakenOverWithoutASignal(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t, "--pid", "--mount-proc") {
		return
	}
	s := newScene(t)
	rival := s.start()
	for {
		holder := s.start()
		token := holder.Hold(exclusive).Granted()
		time.Sleep(20 * time.Millisecond) // start times count in ticks of 10 ms
		holder.Kill()
		s.must(os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(holder.PID-1)), 0))
		heir := s.start()
		if heir.PID != holder.PID {
			continue // a new thread took the number
		}
		heir.Freeze() // so that any signal stays pending, or shows in its state
		s.follows(rival.Ask(try), token)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", heir.PID))
		s.must(err)
		if text := string(status); !strings.Contains(text, "State:\tT") || !strings.Contains(text, "ShdPnd:\t0000000000000000\n") {
			t.Fatalf("the process that now has the PID got a signal:\n%s", text)
		}
		return
	}
}

func TestHolderHiddenByHidepidKeepsItsKeyUntilItDies(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t, "--pid", "--mount-proc") {
		return
	}
	s := sharedScene(t, 0, 0, 0o777)
	s.must(unix.Mount("proc", "/proc", "proc", 0, "hidepid=2"))
	s.keepsUntilDeath(s.startAs(alice), s.startAs(bob))
}

// keepsUntilDeath checks that rival gets the key when holder dies, and not before.
func (s scene) keepsUntilDeath(holder, rival *testproc.Proc) {
	s.Helper()
	token := holder.Hold(exclusive).Granted()
	s.busy(rival)
	s.must(rival.Prune())
	waiting := s.queue(rival, exclusive)
	holder.Kill()
	s.follows(waiting, token)
}
