package failures

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/staleness"
)

// The test asks as systemd-tmpfiles does, which enters no directory that it cannot lock.
func TestDirectoryInUseIsLockedAgainstCleaners(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	holder := s.start()
	held := holder.Hold(exclusive)
	dir, err := os.Open(s.Dir)
	s.must(err)
	defer func() { s.must(dir.Close()) }()
	clean := func() error { return unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) }
	s.is(clean(), unix.EWOULDBLOCK)
	s.must(errors.Join(held.Release(), holder.Close()))
	s.must(clean())
	s.start().Hold(try) // a cleaner that is stuck there keeps nobody out
}

// No emulator is involved: the child's own file in /proc is covered, as by qemu-user.
func TestHolderWithAMadeUpStartTimeIsNotShownAsExited(t *testing.T) {
	t.Parallel()
	testproc.NeedRoot(t)
	s := newScene(t)
	s.withQuirk("emulated").start("unshare", "--mount").Hold(exclusive)
	if h := s.status().Holders; len(h) != 1 || h[0].Orphaned {
		t.Fatalf("holders: %v", h)
	}
}

func init() {
	quirks["emulated"] = func(dir string) error {
		madeUp := fmt.Sprintf("%d (emulated) R%s\n", os.Getpid(), strings.Repeat(" 1", 40))
		return errors.Join(
			os.WriteFile(dir+".stat", []byte(madeUp), 0o600),
			unix.Mount(dir+".stat", fmt.Sprintf("/proc/%d/stat", os.Getpid()), "", unix.MS_BIND, ""))
	}
}

func TestStatusNamesTheDaemonThatKeepsAKey(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// The daemon reads this pipe, and so ends when the test closes it.
	s.must(unix.Mkfifo(s.Dir+".pipe", 0o600))
	pipe, err := os.OpenFile(s.Dir+".pipe", os.O_RDWR, 0)
	s.must(err)
	defer pipe.Close() //nolint:errcheck // closed below, unless the test fails
	holder, rival := s.withQuirk("daemon").start(), s.start()
	s.busy(holder)
	daemon, err := os.ReadFile(s.Dir + ".pid")
	s.must(err)
	holder.Kill()
	if !staleness.Self().IsSelf() { // the portable path cannot tell that the holder has exited
		s.busy(rival)
		return
	}

	// This process is older, and has the record open too, but does not keep it alive.
	record, err := os.Open(s.list(s.path("owners"), "")[0])
	s.must(err)
	h := s.status().Holders
	s.must(record.Close())
	if len(h) != 1 || !h[0].Orphaned || fmt.Sprint(h[0].ChildPID) != string(daemon) {
		t.Fatalf("holders: %v, want one that process %s keeps", h, daemon)
	}
	s.busy(rival)
	s.must(pipe.Close())
	rival.Hold(exclusive)
}

func init() {
	quirks["daemon"] = func(dir string) error {
		locks, err := lockdir.Open(dir)
		if err != nil {
			return err
		}
		lease, err := locks.Acquire(context.Background(), key)
		if err != nil {
			return err
		}
		record, err := lease.Inheritable()
		if err != nil {
			return err
		}
		pipe, err := os.Open(dir + ".pipe")
		if err != nil {
			return err
		}
		daemon := exec.Command("cat")
		daemon.Stdin, daemon.ExtraFiles = pipe, record
		if err := daemon.Start(); err != nil {
			return err
		}
		return os.WriteFile(dir+".pid", fmt.Append(nil, daemon.Process.Pid), 0o600)
	}
}
