//go:build unix

package recipes_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/lockdir/lockdir"
)

func packageCacheIsRepairedAfterAKilledCleanUp(k kitchen) {
	const fetched = "fetching ../a\nthe source of ../a"
	get := []string{"-work", "0", k.dir, "get", "../a"}
	doomed := k.start("-work", "1h", k.dir, "get", "../a")
	doomed.Expect("fetching")
	doomed.Kill()
	k.equal("a get after a killed one", k.start(get...).Succeed(), fetched)

	stopReading := k.hold(k.open("locks"), "cache", lockdir.Shared())
	k.equal("a get beside a reader", k.start(get...).Succeed(), "the source of ../a")
	cleaner := k.start("-work", "1h", k.dir, "clean")
	cleaner.Await(`for "cache"`)
	k.equal("the package while it is being read", read(k, k.path("packages/..%2Fa.pkg/source")), "the source of ../a")
	stopReading()
	cleaner.Await("removing")
	cleaner.Kill()

	var said string
	for _, getter := range k.several(3, get...) {
		said += getter.Succeed() + "\n"
	}
	k.equal("repairs", strings.Count(said, fmt.Sprintln("repairing after process", cleaner.Process.Pid)), 1)
	k.equal("fetches", strings.Count(said, "fetching"), 1)
	k.equal("whole packages read", strings.Count(said, "the source of ../a\n"), 3)

	k.equal("a whole clean-up", k.start("-work", "0", k.dir, "clean").Succeed(), "removing ..%2Fa.pkg")
	k.equal("a get after it", k.start(get...).Succeed(), fetched)

	// A clean-up that fails is like one that was killed.
	must(k, os.RemoveAll(k.path("packages")))
	k.write("packages", "no directory")
	failed := k.start(k.dir, "clean")
	_, code := failed.Finish()
	k.equal("the status of a failed clean-up", code, 1)
	must(k, os.Remove(k.path("packages")))
	k.equal("a get after it", k.start(get...).Succeed(), fmt.Sprintln("repairing after process", failed.Process.Pid)+fetched)
}

func secondDaemonPrintsTheAddressOfTheFirst(k kitchen) {
	// The test plays a copy that has locked, and is slow to listen.
	slow, err := k.open("").Acquire(k.Context(), "daemon")
	must(k, err)
	second := k.start(k.dir)
	second.Expect("another copy is starting")
	must(k, slow.SetLabel("here"))
	second.Await("already running at here")
	second.Succeed()

	// This time it ends before it has an address.
	must(k, slow.SetLabel(""))
	first := k.start(k.dir)
	first.Expect("another copy is starting")
	must(k, slow.Release())
	address := first.Await("listening at ")
	k.equal("a second copy", k.start(k.dir).Succeed(), "already running at "+address)
	conn, err := net.Dial("tcp", address)
	must(k, err)
	greeting, err := io.ReadAll(conn)
	must(k, err)
	must(k, conn.Close())
	k.equal("the greeting", string(greeting), fmt.Sprintln("hello from process", first.Process.Pid))

	first.Kill()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		next := k.start(k.dir)
		next.Expect("listening at")
		must(k, next.Process.Signal(signal))
		next.Succeed()
	}
}
