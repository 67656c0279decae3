package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
)

func TestStatusesOfThePrivateDirectory(t *testing.T) {
	// As in a container with a tmpfs on /tmp, so that the real one is not touched.
	if !testproc.Inside(t, "--pid", "--mount-proc") {
		return
	}
	must(t, syscall.Mount("tmpfs", "/tmp", "tmpfs", 0, ""))
	defer func() { must(t, syscall.Unmount("/tmp", syscall.MNT_DETACH)) }()
	t.Setenv("LOCKDIR", "")
	want := func(line string, status int, text string) {
		t.Helper()
		// The mount may have hidden this program's own path.
		cmd := &exec.Cmd{Path: "/proc/self/exe", Args: strings.Fields(line)}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), text) {
			t.Errorf("%s printed %q (%v), want status %d and %q", line, out, err, status, text)
		}
	}

	// Until its first use it is empty, and only run creates it.
	want("lockdir status k", 0, "free")
	want("lockdir break k", 0, "nobody holds")
	want("lockdir prune", 0, "removed 0")
	if !missing("/tmp/lockdir-0") {
		t.Error("the directory was created")
	}

	must(t, os.WriteFile("/tmp/lockdir-0", nil, 0o600))
	want("lockdir run k true", exitUnsuitable, "remove it, or set LOCKDIR")

	const private = "/tmp/systemd-private-0123-shop.service-AbCdEf/tmp"
	must(t, os.MkdirAll(private, 0o700))
	must(t, syscall.Mount(private, "/tmp", "", syscall.MS_BIND, ""))
	defer func() { must(t, syscall.Unmount("/tmp", syscall.MNT_DETACH)) }()
	want("lockdir run k true", exitUnsuitable, "PrivateTmp")
	want("lockdir status", exitUnsuitable, "set LOCKDIR")
	want("lockdir run -d /tmp/named k echo ran", 0, "ran")
}
