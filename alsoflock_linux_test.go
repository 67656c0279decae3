package lockdir_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestIncrementsBesideFlock1AllCount(t *testing.T) {
	const script = `echo ready; read go
		for i in $(seq 25); do flock "$1" sh -ec 'n=$(cat "$0"); echo $((n + 1)) >"$0"' "$2"; done`
	countTo100(t, func(path, counter string) *testproc.Dialogue {
		return testproc.Talk(t, exec.Command("sh", "-ec", script, "sh", path, counter))
	})
}

func TestTheErrorNamesTheProcessThatHasTheFile(t *testing.T) {
	// Not every file system lets /proc/locks be matched with a file, but tmpfs does.
	for _, needed := range []string{"/dev/shm", "/proc/locks"} {
		if _, err := os.Stat(needed); err != nil {
			t.Skip(err)
		}
	}
	file, err := os.CreateTemp("/dev/shm", "lockdir-test")
	must(t, err)
	must(t, file.Close())
	path := file.Name()
	defer func() { must(t, os.Remove(path)) }()
	old := testproc.Talk(t, exec.Command("flock", "--shared", path, "sh", "-c", "echo locked; read go"))
	old.Expect("locked")

	locks := lockdir.InMemory()
	must(t, hold(t, locks, "k", lockdir.Shared(), lockdir.AlsoFlock(path)).Release())
	err = refusal(locks.Acquire(t.Context(), "k", lockdir.AlsoFlock(path), lockdir.SkipIfBusy()))
	if want := fmt.Sprintf("busy (the file %q is locked by pid %d)", path, old.Process.Pid); !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got the error %v, want it to end in: %s", err, want)
	}
	old.Say("")
	old.Succeed()
}
