//go:build unix

package recipes_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/election"
	"github.com/lockdir/lockdir/fence"
	"github.com/lockdir/lockdir/internal/testproc"
)

// several starts n processes with the same arguments.
func (k kitchen) several(n int, args ...string) (all []*testproc.Dialogue) {
	for range n {
		all = append(all, k.start(args...))
	}
	return all
}

// expectLines waits for all to succeed, and checks how often they said each line.
func (k kitchen) expectLines(all []*testproc.Dialogue, want map[string]int) {
	k.Helper()
	got := map[string]int{}
	for _, d := range all {
		for line := range strings.Lines(d.Succeed()) {
			got[strings.TrimSpace(line)]++
		}
	}
	if !maps.Equal(got, want) {
		k.Fatalf("the processes said %v, want %v", got, want)
	}
}

func lastItemIsSoldOnce(k kitchen) {
	k.write("stock", "1\n")
	locks := k.open("locks")
	release := k.hold(locks, "stock")
	buyers := k.several(6, k.dir)
	k.waiters(locks, "stock", 6)
	release()
	k.expectLines(buyers, map[string]int{"bought one, 0 left": 1, "sold out": 5})
	k.equal("the stock", read(k, k.path("stock")), "0\n")
}

func instancesSendEachMessageOnce(k kitchen) {
	want := map[string]int{}
	for n := range 40 {
		k.write(fmt.Sprint("inbox/", n), "hello")
		want[fmt.Sprintf(`sending "%d", 5 bytes`, n)] = 1
	}
	// The test plays an instance that is stuck on one message, and then gives up.
	locks := k.open("locks")
	release := k.hold(locks, "inbox/0")
	instances := k.several(3, k.dir)
	k.waiters(locks, "inbox/0", 3)
	left, err := filepath.Glob(k.path("inbox/*"))
	must(k, err)
	k.equal("left meanwhile", strings.Join(left, " "), k.path("inbox/0"))
	release()
	k.expectLines(instances, want)
	sent, err := os.ReadDir(k.path("sent"))
	must(k, err)
	k.equal("messages sent", len(sent), 40)
}

func poolKeepsToItsSlots(k kitchen) {
	locks := k.open("")
	release := k.hold(locks, "workers")
	pool := k.start(k.dir)
	children := map[int]bool{}
	for _, waiter := range k.waiters(locks, "workers", 6).Waiters {
		k.equal("slots asked for", waiter.Mode.Slots(), 2)
		children[waiter.PID] = true
	}
	k.equal("processes", len(children), 6)
	release()
	working, ended := 0, 0
	for line := range strings.Lines(pool.Succeed()) {
		if !strings.HasPrefix(line, "start job") {
			working, ended = working-1, ended+1
			continue
		}
		working++
		if working > 2 {
			k.Fatal("three children work at once")
		}
	}
	k.equal("jobs ended and still working", [2]int{ended, working}, [2]int{6, 0})
}

func goroutinesLoseNoVisit(k kitchen) {
	k.equal("the counts", k.start().Succeed(), "/ 1000\n/about 1000\n/shop 1000")
}

func successorResumesAfterACrash(k kitchen) {
	locks := k.open("locks")
	release := k.hold(locks, "migration")
	doomed := k.start("-crash", "3", k.dir)
	k.waiters(locks, "migration", 1)
	successor := k.start(k.dir)
	k.waiters(locks, "migration", 2)
	release()

	var first, second lockdir.Token
	doomed.Expect("token %d: 0 steps are done", &first)
	steps, code := doomed.Finish()
	k.equal("before the crash", fmt.Sprint(steps, ", exit ", code), "step 1\nstep 2, exit 3")
	successor.Expect("token %d: 2 steps are done", &second)
	k.equal("after the crash", successor.Succeed(), "step 3\nstep 4\nstep 5")
	k.equal("the progress", read(k, k.path("progress")), "5")
	guard, err := fence.NewGuard(k.path("progress.fence"))
	must(k, err)
	last, err := guard.Last(k.Context())
	must(k, err)
	if second <= first || last != second {
		k.Fatalf("the tokens were %d and %d, and the guard has %d", first, second, last)
	}
}

func jobMovesToTheNextLeader(k kitchen) {
	locks := k.open("")
	var epoch lockdir.Token
	leads := func(d *testproc.Dialogue, name string) {
		k.Helper()
		before := epoch
		d.Expect(name+" leads in epoch %d", &epoch)
		d.Expect("running the job")
		leader, err := election.New(locks, "scheduler").Leader(k.Context())
		must(k, err)
		if epoch <= before || leader == nil || leader.Label != name {
			k.Fatalf("%s leads in epoch %d after %d, and followers see %v", name, epoch, before, leader)
		}
	}
	a := k.start(k.dir, "a")
	leads(a, "a")
	b := k.start(k.dir, "b")
	k.waiters(locks, "scheduler", 1)
	c := k.start(k.dir, "c")
	k.waiters(locks, "scheduler", 2)

	a.Kill()
	leads(b, "b")
	_, err := locks.Break(k.Context(), "scheduler")
	must(k, err)
	leads(c, "c")
	k.waiters(locks, "scheduler", 1)
	must(k, b.Process.Signal(os.Interrupt))
	k.equal("b says that it was deposed", strings.HasSuffix(b.Succeed(), "b was deposed, and stands again"), true)
	must(k, c.Process.Signal(os.Interrupt))
	c.Succeed()
}

func ownStoreServesALocker(k kitchen) {
	k.equal("the output", k.start().Succeed(), "reading with token 1\nwriting with token 2\nanother reader finds it busy: true")
}

func oneRunWinsAndTheRestSkip(k kitchen) {
	var winners []*testproc.Dialogue
	for _, run := range k.several(5, "-work", "1h", k.dir) {
		if line := run.Line(); line == "backing up" {
			winners = append(winners, run)
		} else if rest := run.Succeed(); !strings.HasPrefix(line, "skipped: ") || rest != "" {
			k.Fatalf("a run said %q, then %q", line, rest)
		}
	}
	k.equal("runs that went ahead", len(winners), 1)
	var pid int
	k.start(k.dir).Expect(`skipped: held by pid %d (skip-if-running, "nightly"`, &pid)
	k.equal("the process named", pid, winners[0].Process.Pid)
	winners[0].Kill()
	k.equal("the run after a crash", k.start("-work", "0", k.dir).Succeed(), "backing up\ndone")
}

func tableIsBuiltOnceDespiteACrash(k kitchen) {
	doomed := k.start("-work", "1h", k.dir)
	doomed.Expect("building")
	locks := k.open("locks")
	keys, err := locks.Keys(k.Context())
	must(k, err)
	users := k.several(4, "-work", "0", k.dir)
	k.waiters(locks, keys[0], 4)
	doomed.Kill()
	k.expectLines(users, map[string]int{"building": 1, "1229 primes": 4})
	left, err := os.ReadDir(k.dir)
	must(k, err)
	k.equal("the directory", fmt.Sprint(left), "[d locks/ - primes.txt]")
}

func writerWaitsForReadersAndPreparesOnce(k kitchen) {
	k.equal("the first use", k.start(k.dir, "1").Succeed(), "preparing version 1\nreport, version 1")
	locks := k.open("locks")
	stopReading := k.hold(locks, "report", lockdir.Shared())
	k.equal("a second reader", k.start(k.dir, "1").Succeed(), "report, version 1")

	writers := k.several(3, k.dir, "2")
	k.waiters(locks, "report", 3) // the upgrade, and the two behind it
	k.equal("the report while it is being read", read(k, k.path("report")), "report, version 1")
	stopReading()
	k.expectLines(writers, map[string]int{"preparing version 2": 1, "report, version 2": 3})
}

func transfersNeitherDeadlockNorOverdraw(k kitchen) {
	locks := k.open("locks")
	release := k.hold(locks, "account/a")
	var all []*testproc.Dialogue
	for n, args := range [][]string{{"a", "b", "70"}, {"a", "c", "70"}, {"b", "a", "50"}, {"a", "b", "80"}, {"a", "a", "1"}} {
		all = append(all, k.start(append([]string{k.dir}, args...)...))
		k.waiters(locks, "account/a", n+1)
	}
	k.equal("a transfer between others", k.start(k.dir, "x", "y z", "5").Succeed(), `paid: "x" has 95, "y z" has 105`)
	release()
	for n, want := range []string{
		`paid: "a" has 30, "b" has 170`,
		`refused: "a" has only 30`,
		`paid: "b" has 120, "a" has 80`,
		`paid: "a" has 0, "b" has 200`,
		`refused: "a" has only 0`,
	} {
		k.equal("transfer "+strconv.Itoa(n+1), all[n].Succeed(), want)
	}
	k.equal("lines in the ledger", strings.Count(read(k, k.path("ledger")), "\n"), 4)
}

func oldAndNewCopiesLoseNoIncrement(k kitchen) {
	// The test plays an old copy that is slow.
	slow := flock.New(k.path("counter.lock"))
	must(k, slow.Lock())
	old, current := k.start("-old", k.dir), k.start(k.dir)
	current.Await(fmt.Sprintf(`for "counter": the file %q is locked`, slow.Path()))
	must(k, slow.Unlock())
	old.Succeed()
	current.Succeed()
	k.equal("the counter", read(k, k.path("counter")), "100\n")
}
