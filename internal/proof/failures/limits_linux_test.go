package failures

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/testproc"
)

func TestWaitingGoesOnWithoutInotify(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t, "--user", "--map-root-user") {
		return
	}
	s := newScene(t)
	holder, first, second := s.start(), s.start(), s.start()
	// In a user namespace, these limits are that namespace's own.
	for _, c := range []struct{ instances, watches string }{{"0", "128"}, {"128", "0"}} {
		s.must(os.WriteFile("/proc/sys/user/max_inotify_instances", []byte(c.instances), 0))
		s.must(os.WriteFile("/proc/sys/user/max_inotify_watches", []byte(c.watches), 0))
		held := holder.Hold(exclusive)
		a, b := s.queue(first, exclusive), s.queue(second, exclusive)
		s.must(held.Release())
		s.takeTurns(s.takeTurns(held.Granted(), a), b)
		first, second = s.start(), s.start() // these have not been refused yet
	}
}

// It allows a process one more descriptor at a time, so that each opening fails.
func TestLackOfDescriptorsIsAnErrorOrAWaitByPolling(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	holder, poor := s.start(), s.start()
	s.must(holder.Hold(exclusive).Release())
	_, err := poor.Status(key) // opens its Locker, and what the Go runtime needs
	s.must(err)
	var limit unix.Rlimit
	s.must(unix.Prlimit(poor.PID, unix.RLIMIT_NOFILE, nil, &limit))
	open := uint64(len(s.list(fmt.Sprintf("/proc/%d/fd", poor.PID), "")))
	failed, granted := 0, 0
	for limit.Cur = open; granted < 5; limit.Cur++ {
		s.must(unix.Prlimit(poor.PID, unix.RLIMIT_NOFILE, &limit, nil))
		held := holder.Hold(try)
		r := poor.Ask(testproc.Ask{Key: key, Label: "needs a file"})
		testproc.Eventually(t, "it fails or waits", func() bool { return r.Returned() || s.hasTicket(poor) })
		s.must(held.Release())
		if _, err := r.Result(); err != nil {
			s.is(err, syscall.EMFILE)
			failed++
		} else {
			s.must(r.Release())
			granted++
		}
		s.awaitNoFiles()
		s.leftOnly(2, 0)
	}
	if failed == 0 {
		t.Fatal("the limit was never reached")
	}
}
