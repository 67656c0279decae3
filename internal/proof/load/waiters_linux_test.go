package load

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

var waiters = flag.Int("waiters", 0, "how many processes wait; 0 for the number that -full chooses")

func TestMoreWaitersThanInotifyInstancesAreServedInOrder(t *testing.T) {
	if !testproc.Inside(t, "--user", "--map-root-user", "--pid", "--mount-proc") {
		return
	}
	n, instances := cmp.Or(*waiters, size(15, 500)), size(4, 128)
	// In a user namespace, this limit is that namespace's own.
	must(t, os.WriteFile("/proc/sys/user/max_inotify_instances", []byte(strconv.Itoa(instances)), 0))
	config, ask := testproc.Config{Dir: t.TempDir()}, testproc.Ask{Key: "job"}
	held := testproc.Start(t, config).Hold(ask)

	pids, waiting := make([]int, n), make([]*testproc.Request, n)
	inParts(t, "a process starts and queues", n, func(i int) {
		p := testproc.Start(t, config)
		pids[i], waiting[i] = p.PID, p.Ask(ask)
		testproc.Eventually(t, "it has a ticket", func() bool {
			return len(testproc.Entries(filepath.Join(config.Dir, "keys", ask.Key))) == i+2
		})
	}, func() {})
	watching := len(slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return !hasInotify(pid) }))
	t.Logf("%d of %d waiters have an inotify instance", watching, n)
	if watching > instances {
		t.Fatal("the limit is not in force")
	}
	if *full {
		t.Logf("together they take %.0f%% of a core while they wait", idleLoad(t, pids...))
	}

	// Each releases as soon as it is granted, so the tokens record the order.
	released := make([]chan error, n)
	for i, r := range waiting {
		released[i] = make(chan error, 1)
		go func() { released[i] <- r.Release() }()
	}
	must(t, held.Release())
	inParts(t, "a waiter is served", n, func(i int) { must(t, <-released[i]) }, func() {})
	var last lockdir.Token
	for i, r := range waiting {
		token := r.Granted()
		if token <= last {
			t.Errorf("waiter %d was served before waiter %d", i, i-1)
		}
		last = token
	}
}

func hasInotify(pid int) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return target == "anon_inode:inotify"
	})
}
