package locktest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
)

var started = time.Now()

// deadlineOf returns when the test binary times out. A nil t is TestMain.
func deadlineOf(t testing.TB) (deadline time.Time) {
	switch t := t.(type) {
	case interface{ Deadline() (time.Time, bool) }:
		deadline, _ = t.Deadline()
		return deadline
	case *testing.B:
		return deadline // -timeout does not apply
	}
	// In TestMain the flags are not parsed yet. This is how go test passes it.
	for _, arg := range slices.Backward(os.Args) {
		if text, ok := strings.CutPrefix(arg, "-test.timeout="); ok {
			if timeout, _ := time.ParseDuration(text); timeout > 0 {
				deadline = started.Add(timeout)
			}
			break
		}
	}
	return deadline
}

// cutoff is when waiting ends. It is the same for all the tests of a binary, so
// that however many wait in turn, there is time left to report.
func (u *user) cutoff() time.Time {
	return u.deadline.Add(-min(u.deadline.Sub(started)/5, 5*time.Second))
}

func (u *user) late() bool { return !u.deadline.IsZero() && time.Now().After(u.cutoff()) }

// untilCutoff returns a context that ends at the cutoff, if there is one.
func (u *user) untilCutoff(parent context.Context) (context.Context, context.CancelFunc) {
	if u.deadline.IsZero() {
		return context.WithCancel(parent)
	}
	return context.WithDeadline(parent, u.cutoff())
}

// wait is Acquire that gives up before the deadline.
func (u *user) wait(key string, opts []lockdir.Option) (*lockdir.Lease, error) {
	ctx, cancel := u.untilCutoff(background)
	defer cancel()
	lease, err := u.Acquire(u.under(ctx), key, opts...)
	if !errors.Is(err, context.DeadlineExceeded) {
		return lease, err
	}
	// Even this late, a key that is free, or held for a moment, is no reason to fail.
	overtime, cancel := context.WithCancel(background)
	defer cancel()
	lease, err = u.Acquire(u.under(overtime), key, with(opts, lockdir.WaitAtMost(max(time.Until(u.deadline)/50, 0)))...)
	busy, ok := errors.AsType[*lockdir.Error](err)
	if !ok || !errors.Is(err, lockdir.ErrBusy) {
		return lease, err
	}
	hint := ""
	if slices.ContainsFunc(busy.InTheWay.Holders, func(p lockdir.Party) bool { return p.PID == os.Getpid() && !p.Foreign }) {
		hint = "\nThe holder is in this process. Is it paused in t.Parallel, or are its parallel subtests waiting for room to run?"
	}
	return nil, fmt.Errorf("gave up on %.80q, as the test's deadline (-timeout) is near: %v%s",
		key, busy.InTheWay, hint)
}
