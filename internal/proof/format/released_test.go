//go:build linux && !lockdir_portable

package format

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/once"
)

const (
	key     = "key"
	current = "" // as a program: this test binary
)

// pair is the two versions in one order. Each is a program for testproc.Config.
type pair struct {
	*testing.T
	programs [2]string
}

func TestTheReleasedVersionSharesADirectory(t *testing.T) {
	released := buildReleased(t)
	for order, programs := range map[string][2]string{
		"released first": {released, current},
		"current first":  {current, released},
	} {
		for name, test := range map[string]func(pair){
			"exclusion": modesExcludeEachOther,
			"upgrade":   anUpgradeWaitsForReadersAndKeepsThemOut,
			"order":     aMixedQueueIsShownAndServedInOrder,
			"takeover":  aKilledHolderIsTakenOver,
			"hot key":   aHotKeyIsShared,
			"tokens":    tokensRiseWithTheClock,
		} {
			t.Run(order+"/"+name, func(t *testing.T) { test(pair{t, programs}) })
		}
	}
	t.Run("current first/idle file", func(t *testing.T) {
		theReleasedVersionTakesAnIdleFileForAHolder(pair{t, [2]string{current, released}})
	})
	t.Run("released first/once", func(t *testing.T) { onceWaitsForTheReleasedBuilder(t, released) })
	t.Run("current first/once", func(t *testing.T) { theReleasedOnceWaitsForTheBuilder(t, released) })
}

// start starts a process of each version.
func (p pair) start(c testproc.Config) (first, second *testproc.Proc) {
	c.Program = p.programs[0]
	first = testproc.Start(p, c)
	c.Program = p.programs[1]
	return first, testproc.Start(p, c)
}

func (p pair) inBothStores(test func(first, second *testproc.Proc)) {
	for _, unordered := range []bool{false, true} {
		test(p.start(testproc.Config{Dir: p.TempDir(), Unordered: unordered}))
	}
}

// try checks whether proc can have the key at once, and gives it back.
func (p pair) try(proc *testproc.Proc, mode, beside string, free bool) {
	p.Helper()
	r := proc.Ask(testproc.Ask{Key: key, Mode: mode, Try: true})
	_, err := r.Result()
	if free && err != nil || !free && !errors.Is(err, lockdir.ErrBusy) {
		p.Fatalf("a try for %s beside %s: got %v, want it granted: %v", mode, beside, err, free)
	}
	if free {
		must(p.T, r.Release())
	}
}

func (p pair) status(proc *testproc.Proc) lockdir.Status {
	p.Helper()
	st, err := proc.Status(key)
	must(p.T, err)
	return st
}

func (p pair) awaitWaiters(proc *testproc.Proc, n int) {
	p.Helper()
	testproc.Eventually(p, "the queue forms", func() bool { return len(p.status(proc).Waiters) == n })
}

// follows waits for r's grant, and checks its token.
func (p pair) follows(r *testproc.Request, last lockdir.Token) lockdir.Token {
	p.Helper()
	token := r.Granted()
	if token <= last {
		p.Fatalf("token %d follows %d", token, last)
	}
	return token
}

func modesExcludeEachOther(p pair) {
	admits := map[string][]string{
		"exclusive":  nil,
		"shared":     {"shared", "upgradable"},
		"upgradable": {"shared"},
		"slots-1":    nil,
		"slots-2":    {"slots-2"},
	}
	p.inBothStores(func(first, second *testproc.Proc) {
		for held, admitted := range admits {
			holder := first.Hold(testproc.Ask{Key: key, Mode: held})
			for asked := range admits {
				p.try(second, asked, held, slices.Contains(admitted, asked))
			}
			must(p.T, holder.Release())
		}
		for _, proc := range []*testproc.Proc{first, second} {
			proc.Hold(testproc.Ask{Key: key, Mode: "slots-2"})
		}
		p.try(second, "slots-2", "a slot of each version", false)
	})
}

func anUpgradeWaitsForReadersAndKeepsThemOut(p pair) {
	p.inBothStores(func(first, second *testproc.Proc) {
		base := first.Hold(testproc.Ask{Key: key, Mode: "upgradable"})
		reader := second.Hold(testproc.Ask{Key: key, Mode: "shared"})
		upgrade := base.Upgrade(testproc.Ask{})
		p.awaitWaiters(second, 1)
		if upgrade.Returned() {
			p.Fatal("the upgrade has not waited for the reader")
		}
		must(p.T, reader.Release())
		p.follows(upgrade, reader.Granted())
		p.try(second, "shared", "an upgrade", false)
		must(p.T, upgrade.Release())
		p.try(second, "shared", "upgradable", true)
	})
}

func aMixedQueueIsShownAndServedInOrder(p pair) {
	c := testproc.Config{Dir: p.TempDir()}
	var procs []*testproc.Proc
	for range 3 {
		first, second := p.start(c)
		procs = append(procs, first, second)
	}
	var requests []*testproc.Request
	var queue []string
	for i, mode := range []string{"exclusive", "exclusive", "shared", "exclusive", "slots-2", "upgradable"} {
		label := "number " + strconv.Itoa(i)
		requests = append(requests, procs[i].Ask(testproc.Ask{Key: key, Mode: mode, Label: label}))
		queue = append(queue, fmt.Sprintf("%d %s %s", procs[i].PID, mode, label))
		requests[0].Granted()
		p.awaitWaiters(procs[0], i)
	}
	var last lockdir.Token
	for i, r := range requests {
		last = p.follows(r, last)
		for _, observer := range procs[:2] {
			st := p.status(observer)
			var shown []string
			for _, party := range slices.Concat(st.Holders, st.Waiters) {
				shown = append(shown, fmt.Sprintf("%d %s %s", party.PID, party.Mode, party.Label))
			}
			if len(st.Holders) != 1 || !slices.Equal(shown, queue[i:]) {
				p.Fatalf("process %d sees %d holders in %q, want one in %q", observer.PID, len(st.Holders), shown, queue[i:])
			}
		}
		must(p.T, r.Release())
	}
}

func aKilledHolderIsTakenOver(p pair) {
	p.inBothStores(func(first, second *testproc.Proc) {
		last := first.Hold(testproc.Ask{Key: key, Label: "label"}).Granted()
		must(p.T, second.Prune())
		p.try(second, "exclusive", "a live holder", false)
		waiter := second.Ask(testproc.Ask{Key: key})
		first.Kill()
		p.follows(waiter, last)
		if st := p.status(second); len(st.Holders) != 1 || st.Holders[0].PID != second.PID {
			p.Errorf("after the takeover, the key is %v", st)
		}
	})
}

// The released version skips ahead by seconds when it takes the fence file for an old
// copy. A process that is preempted in the middle of a draw can make it do so, which
// is why one run without a skip is enough. A wrong identity or stamp spoils them all.
func tokensRiseWithTheClock(p pair) {
	var lead time.Duration
	for range 3 {
		lead = p.contend()
		if lead < time.Second {
			return
		}
	}
	p.Errorf("the tokens get %v ahead of the clock", lead)
}

// contend lets both versions take turns, checks that they never overlap and that tokens
// rise, and returns how far the last token is ahead of the clock.
func (p pair) contend() time.Duration {
	dir := p.TempDir()
	first, second := p.start(testproc.Config{Dir: dir})
	var inside sync.Mutex // It guards last, and is free whenever the key is granted.
	var last lockdir.Token
	turn := func(proc *testproc.Proc) {
		r := proc.Ask(testproc.Ask{Key: key})
		token, err := r.Result()
		if err != nil || !inside.TryLock() {
			p.Errorf("process %d failed, or holds beside another: %v", proc.PID, errors.Join(err, r.Release()))
			return
		}
		if token <= last {
			p.Errorf("token %d follows %d", token, last)
		}
		last = token
		inside.Unlock()
		if err := r.Release(); err != nil {
			p.Error(err)
		}
	}
	turn(first)
	turn(second)
	for _, order := range [][2]*testproc.Proc{{first, second}, {second, first}} {
		// The first draw after a write-back changes the file's time, which is then well
		// past the stamp unless that draw renews it.
		file, err := os.Open(filepath.Join(dir, "fence"))
		must(p.T, err)
		must(p.T, errors.Join(file.Sync(), file.Close()))
		time.Sleep(30 * time.Millisecond)
		turn(order[0])
		turn(order[1])
	}
	var workers sync.WaitGroup
	for _, proc := range []*testproc.Proc{first, second, first, second} {
		workers.Go(func() {
			for range 50 {
				turn(proc)
			}
		})
	}
	workers.Wait()
	return time.Until(time.UnixMicro(int64(last)))
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("the file holds %q, %v; want %q", got, err, want)
	}
}

func onceWaitsForTheReleasedBuilder(t *testing.T, released string) {
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "Built once")
	builder := testproc.Talk(t, exec.Command(released, dir, path))
	builder.Expect("building")
	build := func(context.Context, *os.File) error { return errors.New("both versions build") }
	finish := sync.OnceFunc(func() { builder.Say("go on") })
	must(t, once.File(t.Context(), open(t, dir), path, build, lockdir.OnWait(func(lockdir.Status) { finish() })))
	builder.Succeed()
	wantContent(t, path, "released")
}

func theReleasedOnceWaitsForTheBuilder(t *testing.T, released string) {
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "Built once")
	var waiter *testproc.Dialogue
	must(t, once.File(t.Context(), open(t, dir), path, func(_ context.Context, f *os.File) error {
		waiter = testproc.Talk(t, exec.Command(released, dir, path))
		waiter.Expect("waiting")
		_, err := f.WriteString("current")
		return err
	}))
	waiter.Succeed()
	wantContent(t, path, "current")
}
