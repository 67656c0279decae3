package election_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/election"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

const key = "office"

func TestMain(m *testing.M) {
	testproc.Role("candidate", func(args []string) error {
		locks, err := lockdir.Open(args[0])
		if err != nil {
			return err
		}
		term, err := election.New(locks, key).Campaign(context.Background(), args[1])
		if err != nil {
			return err
		}
		testproc.Pause(fmt.Sprint("epoch ", term.Epoch()))
		return errors.Join(term.Resign(), locks.Close())
	})
	leak.Main(m)
}

func want(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func open(t *testing.T, dir string, opts ...lockdir.LockerOption) *lockdir.Locker {
	locks, err := lockdir.Open(dir, opts...)
	want(t, err, nil)
	t.Cleanup(func() { want(t, locks.Close(), nil) })
	return locks
}

func onEveryLocker(t *testing.T, test func(*testing.T, *lockdir.Locker, *election.Election)) {
	type bare struct {
		store.Store
		store.Breaker
	}
	memory := &store.Memory{}
	for name, locks := range map[string]*lockdir.Locker{
		"directory":          open(t, t.TempDir()),
		"unordered":          open(t, t.TempDir(), lockdir.Unordered()),
		"memory":             lockdir.InMemory(),
		"store of no events": lockdir.New(bare{memory, memory}),
	} {
		t.Run(name, func(t *testing.T) { test(t, locks, election.New(locks, key)) })
	}
}

func campaign(t *testing.T, e *election.Election, label string) *election.Term {
	t.Helper()
	term, err := e.Campaign(t.Context(), label)
	want(t, err, nil)
	t.Cleanup(func() { _ = term.Resign() }) // tests that care resign for themselves
	return term
}

func awaitCandidates(t *testing.T, locks *lockdir.Locker, n int) {
	t.Helper()
	testproc.Eventually(t, "the candidates line up", func() bool {
		st, err := locks.Status(t.Context(), key)
		want(t, err, nil)
		return len(st.Waiters) == n
	})
}

// follow returns a function that waits for the next change of leader.
func follow(t *testing.T, e *election.Election) (next func() *lockdir.Party) {
	ctx, cancel := context.WithTimeout(t.Context(), testproc.Patience)
	pull, stop := iter.Pull2(e.Watch(ctx))
	t.Cleanup(func() { cancel(); stop() })
	return func() *lockdir.Party {
		t.Helper()
		leader, err, _ := pull()
		want(t, err, nil)
		return leader
	}
}

func wantLeader(t *testing.T, got *lockdir.Party, label string, pid int) {
	t.Helper()
	if got == nil || got.Label != label || got.PID != pid {
		t.Fatalf("the leader is %v, want %q in process %d", got, label, pid)
	}
}

func TestOneLeadsUntilItResigns(t *testing.T) {
	onEveryLocker(t, func(t *testing.T, locks *lockdir.Locker, e *election.Election) {
		ctx, cancel := context.WithCancel(t.Context())
		first, err := e.Campaign(ctx, "first\n\x1b", lockdir.Shared(), lockdir.Label("ignored"))
		want(t, err, nil)
		cancel()
		_, err = e.Campaign(t.Context(), "hasty", lockdir.Shared(), lockdir.SkipIfBusy())
		want(t, err, lockdir.ErrBusy)
		_, err = e.Campaign(first.Context(), "itself")
		want(t, err, lockdir.ErrDeadlock)

		var second *election.Term
		elected := make(chan error, 1)
		go func() {
			var err error
			second, err = e.Campaign(t.Context(), "")
			elected <- err
		}()
		awaitCandidates(t, locks, 1)
		leader, err := e.Leader(t.Context())
		want(t, errors.Join(err, first.Context().Err()), nil)
		wantLeader(t, leader, "first\n\x1b", os.Getpid())

		want(t, first.Resign(), nil)
		want(t, context.Cause(first.Context()), lockdir.ErrReleased)
		want(t, <-elected, nil)
		if second.Epoch() <= first.Epoch() {
			t.Errorf("epoch %d follows %d", second.Epoch(), first.Epoch())
		}
		want(t, first.Resign(), nil)
		leader, err = e.Leader(t.Context())
		want(t, err, nil)
		wantLeader(t, leader, "", os.Getpid())

		want(t, second.Resign(), nil)
		if leader, err := e.Leader(t.Context()); leader != nil || err != nil {
			t.Fatalf("with no leader: %v, %v", leader, err)
		}
	})
}

func TestBrokenTermEndsAsLost(t *testing.T) {
	onEveryLocker(t, func(t *testing.T, locks *lockdir.Locker, e *election.Election) {
		deposed := campaign(t, e, "deposed")
		_, err := locks.Break(t.Context(), key)
		want(t, err, nil)
		if next := campaign(t, e, "next"); next.Epoch() <= deposed.Epoch() {
			t.Errorf("epoch %d follows %d", next.Epoch(), deposed.Epoch())
		}
		<-deposed.Context().Done()
		want(t, context.Cause(deposed.Context()), lockdir.ErrLost)
		want(t, deposed.Resign(), lockdir.ErrLost)
	})
}

func TestWatchYieldsChangesOfLeaderAlone(t *testing.T) {
	onEveryLocker(t, func(t *testing.T, _ *lockdir.Locker, e *election.Election) {
		next := follow(t, e)
		if leader := next(); leader != nil {
			t.Fatalf("%v leads before any campaign", leader)
		}
		term := campaign(t, e, "a")
		wantLeader(t, next(), "a", os.Getpid())

		// A candidate who comes and goes is no news.
		withdrawn := make(chan error, 1)
		go func() {
			_, err := e.Campaign(t.Context(), "b", lockdir.WaitAtMost(100*time.Millisecond))
			withdrawn <- errors.Join(err, term.Resign())
		}()
		if leader := next(); leader != nil {
			t.Errorf("the change is to %v, want nobody", leader)
		}
		want(t, <-withdrawn, lockdir.ErrBusy)
	})
}

func TestWatchEndsWithOneError(t *testing.T) {
	locks := lockdir.InMemory()
	var errs []error
	for _, err := range election.New(locks, key).Watch(t.Context()) {
		errs = append(errs, err)
		want(t, locks.Close(), nil)
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], lockdir.ErrClosed) {
		t.Fatalf("the watch gave %v", errs)
	}
}

func TestKilledLeadersAreReplacedInOrderWithRisingEpochs(t *testing.T) {
	dir := t.TempDir()
	locks := open(t, dir, lockdir.ReadOnly())
	next := follow(t, election.New(locks, key))
	labels := []string{"a", "b", "c", "d"}
	var candidates []*testproc.Dialogue
	var epoch lockdir.Token
	for n, label := range labels {
		candidates = append(candidates, testproc.Play(t, "candidate", dir, label))
		if n == 0 {
			candidates[0].Expect("epoch %d", &epoch)
		}
		awaitCandidates(t, locks, n)
	}
	for n, candidate := range candidates {
		if before := epoch; n > 0 {
			candidate.Expect("epoch %d", &epoch)
			if epoch <= before {
				t.Fatalf("epoch %d follows %d", epoch, before)
			}
		}
		wantLeader(t, next(), labels[n], candidate.Process.Pid)
		if n == 1 {
			candidate.Say("resign")
			candidate.Succeed()
		} else {
			candidate.Kill()
		}
	}
	if leader := next(); leader != nil {
		t.Fatalf("%v leads, though all are dead", leader)
	}
}
