package election_test

import (
	"errors"
	"os"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/election"
	"github.com/lockdir/lockdir/internal/testproc"
)

func wantAbandoned(t *testing.T, term *election.Term, label string, pid int) {
	t.Helper()
	if leader, found := term.Abandoned(); !found || leader.Label != label || leader.PID != pid {
		t.Fatalf("Abandoned is %v, %t; want %q in process %d", leader, found, label, pid)
	}
}

func wantInOrder(t *testing.T, term *election.Term) {
	t.Helper()
	if leader, found := term.Abandoned(); found {
		t.Fatalf("the office was abandoned by %v, want by nobody", leader)
	}
}

func TestNewLeadersAreToldOfAKilledOneUntilOneHasSeenToIt(t *testing.T) {
	dir := t.TempDir()
	e := election.New(open(t, dir), key)
	doomed := testproc.Play(t, "candidate", dir, "doomed")
	doomed.Expect("epoch")
	doomed.Kill()

	want(t, campaign(t, e, "never asks").Resign(), nil)
	repairer := campaign(t, e, "repairs")
	wantAbandoned(t, repairer, "doomed", doomed.Process.Pid)
	want(t, repairer.Resign(), nil)
	wantInOrder(t, campaign(t, e, "next"))
}

func TestAKilledCandidateAbandonsNothing(t *testing.T) {
	dir := t.TempDir()
	locks := open(t, dir)
	e := election.New(locks, key)
	first := campaign(t, e, "first")
	doomed := testproc.Play(t, "candidate", dir, "doomed")
	awaitCandidates(t, locks, 1)
	doomed.Kill()
	want(t, first.Resign(), nil)
	wantInOrder(t, campaign(t, e, "next"))
}

func TestAbandonEndsTheTermAndTellsTheNextLeader(t *testing.T) {
	onEveryLocker(t, func(t *testing.T, _ *lockdir.Locker, e *election.Election) {
		first := campaign(t, e, "first")
		wantInOrder(t, first)
		want(t, errors.Join(first.Abandon(), first.Resign()), nil)
		<-first.Context().Done()
		wantAbandoned(t, campaign(t, e, "second"), "first", os.Getpid())
	})
}

func TestFollowersSeeANewLabel(t *testing.T) {
	onEveryLocker(t, func(t *testing.T, _ *lockdir.Locker, e *election.Election) {
		term := campaign(t, e, "starting")
		next := follow(t, e)
		wantLeader(t, next(), "starting", os.Getpid())
		want(t, term.SetLabel("127.0.0.1:80"), nil)
		wantLeader(t, next(), "127.0.0.1:80", os.Getpid())
		want(t, term.Resign(), nil)
		want(t, term.SetLabel("too late"), lockdir.ErrReleased)
	})
}
