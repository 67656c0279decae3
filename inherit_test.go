//go:build unix

package lockdir_test

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const inheritVariable = "LOCKDIR_TEST_INHERIT"

// handOn takes two keys, starts an heir that lives until stdin ends, and is killed.
func handOn(t *testing.T, dir string) {
	lease, err := open(t, dir).AcquireAll(t.Context(), []string{"a", "b"})
	must(t, err)
	heir := exec.Command("cat")
	heir.Stdin = os.Stdin
	heir.ExtraFiles, err = lease.Inheritable()
	must(t, err)
	must(t, errors.Join(heir.Start(), syscall.Kill(os.Getpid(), syscall.SIGKILL)))
	select {}
}

func TestAnInheritedLeaseLastsUntilTheHeirEnds(t *testing.T) {
	if dir := os.Getenv(inheritVariable); dir != "" {
		handOn(t, dir)
	}
	t.Parallel()
	dir := t.TempDir()
	program, err := os.Executable()
	must(t, err)
	stdin, lifeline, err := os.Pipe()
	must(t, err)
	defer lifeline.Close() //nolint:errcheck // closed below, unless the test fails
	holder := exec.Command(program, "-test.run=^"+t.Name()+"$")
	holder.Env, holder.Stdin, holder.Stdout = append(os.Environ(), inheritVariable+"="+dir), stdin, os.Stderr
	if err := errors.Join(holder.Run(), stdin.Close()); holder.ProcessState.ExitCode() != -1 {
		t.Fatalf("the holder ended with %v, want it killed", err)
	}

	locks := open(t, dir)
	_, err = locks.Prune(t.Context())
	must(t, err)
	wantBusy(t, locks, "a")
	next := queue(t, locks, "b")
	must(t, lifeline.Close())
	next.granted()
	hold(t, locks, "a")
}

func TestAReleaseEndsAnInheritedLease(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lease := hold(t, open(t, dir), "k")
	closed, err := lease.Inheritable()
	must(t, err)
	must(t, closed[0].Close())
	wantBusy(t, open(t, dir), "k") // closing a copy drops nothing

	kept, err := lease.Inheritable()
	must(t, err)
	must(t, lease.Release())
	hold(t, open(t, dir), "k")
	must(t, kept[0].Close())
	if _, err := lease.Inheritable(); err == nil {
		t.Error("a released lease can be inherited")
	}
}
