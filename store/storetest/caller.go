package storetest

import (
	"context"
	"errors"
	"time"

	"github.com/lockdir/lockdir"
)

var errTask = errors.New("the caller's own error")

// refused returns the error of a request of the local Locker that must fail.
func (s *scene) refused(ctx context.Context, opts ...lockdir.Option) error {
	s.Helper()
	lease, err := s.local.Acquire(ctx, s.key(mainKey), opts...)
	if err == nil {
		s.must(lease.Release())
		s.Fatal("the request was granted, want an error")
	}
	return err
}

// do runs task under a lease of the local Locker.
func (s *scene) do(ctx context.Context, task func(context.Context) error, opts ...lockdir.Option) error {
	return s.local.Do(ctx, s.key(mainKey), func(ctx context.Context, _ *lockdir.Lease) error { return task(ctx) }, opts...)
}

// callerScenarios need the caller's own context or closure. The caller is in this
// process, and its rivals are wherever the parties are.
var callerScenarios = []scenario{
	{"an ended context fails even on a free key", 0, func(s *scene) {
		ctx, cancel := context.WithCancelCause(s.ctx)
		cancel(errTask)
		s.is(s.refused(ctx), context.Canceled, errTask)
		s.is(s.refused(ctx, lockdir.SkipIfBusy()), context.Canceled, errTask)
		s.admits(exclusive)
	}},
	{"a context that ends before the limit gives its error", 0, func(s *scene) {
		s.holds(exclusive)
		ctx, cancel := context.WithTimeoutCause(s.ctx, shortly, errTask)
		defer cancel()
		err := s.refused(ctx, lockdir.WaitAtMost(time.Hour))
		s.is(err, context.DeadlineExceeded, errTask)
		if errors.Is(err, lockdir.ErrBusy) {
			s.Fatalf("the error %q matches ErrBusy", err)
		}
	}},
	{"a negative limit and no slots are errors", 0, func(s *scene) {
		for _, opt := range []lockdir.Option{lockdir.WaitAtMost(-1), lockdir.Slots(0), lockdir.Slots(-1)} {
			s.is(s.refused(s.ctx, opt), lockdir.ErrInvalid)
		}
	}},
	{"Do releases when the task returns or fails", 0, func(s *scene) {
		for _, result := range []error{nil, errTask} {
			s.is(s.do(s.ctx, func(context.Context) error {
				s.busy(shared)
				return result
			}), result)
			s.admits(exclusive)
		}
	}},
	{"Do releases when the task panics", 0, func(s *scene) {
		defer func() {
			err, _ := recover().(error)
			s.is(err, errTask)
			s.admits(exclusive)
		}()
		s.must(s.do(s.ctx, func(context.Context) error { panic(errTask) }))
	}},
	{"the context of a task ends with that of the caller", 0, func(s *scene) {
		ctx, cancel := context.WithCancelCause(s.ctx)
		defer cancel(nil)
		s.is(s.do(ctx, func(ctx context.Context) error {
			cancel(errTask)
			s.busy(shared) // the task is told, and keeps its lease
			return context.Cause(ctx)
		}), errTask)
	}},
	{"the context of a task ends with the lease", breaking, func(s *scene) {
		s.is(s.do(s.ctx, func(ctx context.Context) error {
			_, err := s.local.Break(ctx, s.key(mainKey))
			s.must(err)
			<-ctx.Done()
			s.is(context.Cause(ctx), lockdir.ErrLost)
			return nil
		}), lockdir.ErrLost)
	}},
	{"Do reports a lost lease beside the result of the task", breaking, func(s *scene) {
		for result, wants := range map[error][]error{nil: {lockdir.ErrLost}, errTask: {lockdir.ErrLost, errTask}} {
			s.is(s.do(s.ctx, func(context.Context) error {
				s.must(s.party(1).Break(s.key(mainKey)))
				return result
			}), wants...)
		}
	}},
	{"waiting for the lease of the caller is a deadlock", 0, func(s *scene) {
		s.must(s.do(s.ctx, func(ctx context.Context) error {
			s.is(s.refused(ctx), lockdir.ErrDeadlock)
			s.is(s.refused(ctx, lockdir.Shared(), lockdir.WaitAtMost(time.Hour)), lockdir.ErrDeadlock)
			s.is(s.refused(ctx, lockdir.SkipIfBusy()), lockdir.ErrBusy)
			return nil
		}))
		s.must(s.do(s.ctx, func(ctx context.Context) error {
			s.is(s.refused(ctx), lockdir.ErrDeadlock)
			return s.do(ctx, func(context.Context) error { return nil }, lockdir.Shared())
		}, lockdir.Shared()))
	}},
}
