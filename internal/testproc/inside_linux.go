package testproc

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// outsideVariable holds the mount namespace of the test that called [Inside].
const outsideVariable = "LOCKDIR_TESTPROC_OUTSIDE"

// Inside runs the calling test again, in a process with a private mount namespace
// and whatever others the flags of unshare(1) ask for. There it returns true, and
// the test can mount and set limits without touching the machine. Outside it
// passes on the result and returns false. It needs root.
func Inside(t *testing.T, flags ...string) bool {
	t.Helper()
	NeedRoot(t)
	here, err := os.Readlink("/proc/self/ns/mnt")
	if err != nil {
		t.Fatal(err)
	}
	if outside := os.Getenv(outsideVariable); outside != "" && outside != here {
		return true
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args := append([]string{"--mount", "--propagation=private", "--fork", "--kill-child"}, flags...)
	args = append(args, program, "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.timeout" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd := exec.Command("unshare", args...)
	// The temporary directory is ours to remove, once the mounts in it have gone.
	cmd.Env = append(os.Environ(), outsideVariable+"="+here, "TMPDIR="+PublicDir(t), "GORACE=atexit_sleep_ms=0")
	// If this process dies, as at a timeout, all that is inside must end with it.
	// The signal is tied to the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")) {
		t.Fatalf("in its own namespaces: %v\n%s", err, out)
	}
	t.Logf("in its own namespaces:\n%s", out)
	return false
}

// PublicDir is [testing.T.TempDir] for a directory that every user can reach.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for _, path := range []string{dir, dir + "/.."} {
		if err := os.Chmod(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
