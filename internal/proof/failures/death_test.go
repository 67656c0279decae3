package failures

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

var deaths = map[string]func(*testproc.Proc){
	"reaped": (*testproc.Proc).Kill,
	"zombie": (*testproc.Proc).KillUnreaped,
}

func TestKilledHolderIsTakenOver(t *testing.T) {
	inBothStores(t, func(s scene) {
		rival := s.start()
		for _, die := range deaths {
			holder := s.start()
			token := holder.Hold(exclusive).Granted()
			waiting := s.queue(rival, exclusive)
			die(holder)
			s.takeTurns(token, waiting)
		}
	})
}

func TestKilledWaiterIsPassed(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	rival := s.start()
	s.start().Hold(shared)
	for _, die := range deaths {
		writer := s.start()
		s.queue(writer, exclusive)
		reading := s.queue(rival, shared) // only the writer's ticket is in its way
		die(writer)
		s.must(reading.Release())
		if tickets := s.files(".ticket"); len(tickets) > 0 {
			t.Fatalf("left behind: %q", tickets)
		}
	}
}

func TestRecordOfNoLiveOwnerIsTakenOver(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	rival, bystander := s.start(), s.start()
	held := bystander.Hold(exclusive)
	live, err := os.ReadFile(s.lockFile())
	s.must(errors.Join(err, held.Release()))
	with := func(field, value string) []byte {
		return regexp.MustCompile("(?m)^"+field+" .*$").ReplaceAll(live, []byte(field+" "+value))
	}
	// The last three name a process that is running.
	for name, record := range map[string][]byte{
		"empty":                {},
		"full of NULs":         make([]byte, len(live)),
		"cut short":            bytes.TrimSuffix(live, []byte("\n")),
		"its PID is reused":    with("start", "1"),
		"from an earlier boot": with("boot", `"an earlier one"`),
	} {
		path := s.path("keys", key, "0000000000000000001.aaaaaaaaaaaaaaaaaaaaaaaaaa.exclusive.lock")
		s.must(os.WriteFile(path, record, 0o600))
		if st := s.status(); !st.Idle() {
			t.Errorf("%s: the key is %v", name, st)
		}
		if err := rival.Ask(try).Release(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if left := s.files(""); slices.Contains(left, path) {
			t.Errorf("%s: left behind: %q", name, left)
		}
		s.must(fsx.Remove(strings.TrimSuffix(path, ".lock") + ".abandoned"))
		s.awaitNoFiles()
	}
}

func TestStalledRemoverOfADeadHolderCannotHarmItsSuccessor(t *testing.T) {
	inBothStores(t, func(s scene) {
		holder, slow, quick := s.start(), s.start(), s.start()
		token := holder.Hold(exclusive).Granted()
		slow.SetTrap(testproc.Trap{Op: seam.Rename, Suffix: ".abandoned", At: 1})
		late := s.queue(slow, exclusive)
		holder.Kill()
		slow.AwaitTrap() // it has passed its verdict, and not yet acted on it

		successor := quick.Hold(exclusive)
		token = s.follows(successor, token)
		slow.SetTrap(testproc.Trap{})
		s.awaitVerdict(slow, late)
		s.must(successor.Release())
		s.follows(late, token)
	})
}

func TestKeyIsFreeWhenTheHolderDiesAndItsChildLives(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	sign, err := os.Create(s.Dir + signSuffix)
	s.must(err)
	childLives := func() bool {
		locked, err := fsx.IsLocked(sign)
		s.must(err)
		return locked
	}
	defer func() {
		s.must(sign.Truncate(1))
		testproc.Eventually(t, "the child ends", func() bool { return !childLives() })
		s.must(sign.Close())
	}()
	holder, rival := s.withQuirk("parent").start(), s.start()
	s.busy(holder)
	testproc.Eventually(t, "the child starts", childLives)
	holder.Kill()
	rival.Hold(try)
	if !childLives() {
		t.Fatal("the child ended too soon to show anything")
	}
}

const signSuffix = ".sign"

func init() {
	testproc.Role("linger", linger)
	quirks["parent"] = func(dir string) error {
		if err := holdAndForget(dir); err != nil {
			return err
		}
		return testproc.RoleCommand("linger", dir+signSuffix).Start()
	}
}

func holdAndForget(dir string) error {
	locks, err := lockdir.Open(dir)
	if err == nil {
		_, err = locks.Acquire(context.Background(), key)
	}
	return err
}

// linger is the holder's child. It keeps a kernel lock on a file, as a sign of life,
// for as long as that file is empty.
func linger(args []string) error {
	sign, err := os.Open(args[0])
	if err != nil {
		return err
	}
	locked := false
	for begun := time.Now(); time.Since(begun) < 2*testproc.Patience; time.Sleep(5 * time.Millisecond) {
		locked = locked || fsx.Lock(sign) == nil // the test's probe may be in the way
		if info, err := sign.Stat(); err != nil || info.Size() > 0 {
			return err
		}
	}
	return os.ErrDeadlineExceeded
}

// Under gVisor only the record proves a death, so a sweep must not take it too soon.
func TestEveryKeyOfADeadHolderIsTakenOverAfterAPartialSweep(t *testing.T) {
	t.Parallel()
	const moreThanASweepTakes = 260
	s := newScene(t)
	var all testproc.Ask
	for i := range moreThanASweepTakes {
		all.Keys = append(all.Keys, strconv.Itoa(i))
	}
	holder := s.start()
	token := holder.Hold(all).Granted()
	holder.Kill()
	all.Try = true
	s.follows(s.start().Ask(all), token)
}
