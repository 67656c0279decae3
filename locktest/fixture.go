package locktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
)

// Fixture is something that tests in several packages share, such as a database
// server. The first user sets it up while the others wait, each gets its value,
// and the last to leave tears it down. A later user starts again.
//
// The users are different processes, and the first need not be the last. So what
// SetUp makes has to outlive its process, and the value, which travels as JSON, has
// to say all that TearDown needs. A value that JSON would change, such as one with
// an unexported field that is set, is torn down and fails its user.
//
// A value is handed out only while it has had a live user ever since its set-up.
// If the last user is killed, or a tear-down is killed or fails, the next user
// calls TearDown with the old value, logs any error, and then calls SetUp.
type Fixture[T any] struct {
	// Name identifies the fixture among all that use the lock directory, so
	// include the project's. It is no key: it does not conflict with any Lock.
	// All its users must have the same T.
	Name string

	// SetUp makes the fixture. If it fails, so does its user, and the next user
	// calls it again. It should clear away what a killed SetUp may have left.
	// Its context ends when it returns, or shortly before the test's deadline.
	SetUp func(ctx context.Context) (T, error)

	// TearDown, which may be nil, undoes SetUp. It may find its work done in part.
	TearDown func(ctx context.Context, value T) error
}

// Use returns the fixture's value, and keeps the fixture until t and its subtests
// have ended. It waits, logs and fails as [Lock] does.
func (f Fixture[T]) Use(t testing.TB) T {
	t.Helper()
	value, leave, err := f.join(enterTest(t))
	must(t, err)
	t.Cleanup(func() {
		t.Helper()
		report(t, leave())
	})
	return value
}

// Run is [Fixture.Use] for TestMain. It keeps the fixture while tests runs, and
// returns its exit code. If the fixture fails, it says why on standard error, and
// the code is not 0.
//
//	func TestMain(m *testing.M) {
//		os.Exit(database.Run(func(string) int { return m.Run() }))
//	}
func (f Fixture[T]) Run(tests func(value T) int) (code int) {
	complain := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, explain(err))
			code = cmp.Or(code, 1)
		}
	}
	u, err := enter(nil, "TestMain")
	if err != nil {
		complain(err)
		return code
	}
	defer func() { complain(u.leave()) }()
	value, leave, err := f.join(u)
	if err != nil {
		complain(err)
		return code
	}
	defer func() { complain(leave()) }()
	return tests(value)
}

// join makes u a user. Users join and leave one at a time, behind the gate. A
// user's lease begins after a whole set-up, and a tear-down begins after the last
// lease. So if anybody has one, the fixture is whole, whoever was killed when.
func (f Fixture[T]) join(u *user) (value T, leave func() error, err error) {
	if f.Name == "" || f.SetUp == nil {
		return value, nil, errors.New("a Fixture needs a Name and a SetUp")
	}
	var lease *lockdir.Lease
	var pristine T // the user may change a map or slice in its own copy
	err = f.behindGate(u, u.acquire, func(ctx context.Context, r record) error {
		used, err := u.IsHeld(ctx, r.usersKey())
		if err == nil && !used {
			err = f.renew(ctx, u, r)
		}
		if err == nil {
			// Also after its own set-up, so that every user gets the same.
			err = read(r, &value, &pristine)
		}
		if err == nil {
			lease, err = u.Acquire(ctx, r.usersKey(), lockdir.Shared(), lockdir.Label(u.label))
		}
		return err
	})
	if err != nil && lease != nil {
		err = errors.Join(err, lease.Release())
	}
	return value, func() error { return f.leave(u, lease, pristine) }, err
}

func (f Fixture[T]) leave(u *user, lease *lockdir.Lease, value T) error {
	defer lease.Release() //nolint:errcheck // only if the gate cannot be had, which is reported
	quietly := func(key string, _ ...lockdir.Option) (*lockdir.Lease, error) {
		return u.wait(key, []lockdir.Option{lockdir.Label(u.label)})
	}
	return f.behindGate(u, quietly, func(ctx context.Context, r record) error {
		lost := lease.Release()
		if used, err := u.IsHeld(ctx, r.usersKey()); used || err != nil {
			return errors.Join(lost, err)
		}
		// After a loss the record may be of a later set-up, so it has to stay.
		if err := errors.Join(lost, f.tearDown(ctx, value)); err != nil {
			return err
		}
		return r.remove()
	})
}

type acquirer func(key string, opts ...lockdir.Option) (*lockdir.Lease, error)

// behindGate runs work while nobody else joins or leaves. It also opens the gate
// if the user's function panics or calls t.Fatal.
func (f Fixture[T]) behindGate(u *user, acquire acquirer, work func(context.Context, record) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("fixture %.80q: %w", f.Name, err)
		}
	}()
	r := recordOf(u, f.Name)
	gate, err := acquire(r.gateKey())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gate.Release()) }()
	return work(gate.Context(), r)
}

// renew sets up a fixture that has no user, and first tears down what is left.
func (f Fixture[T]) renew(ctx context.Context, u *user, r record) error {
	var old T
	if err := read(r, &old); !errors.Is(err, fs.ErrNotExist) {
		u.logf("fixture %.80q was left behind by an earlier user: tearing it down", f.Name)
		if err == nil {
			err = f.tearDown(ctx, old)
		}
		// It may be gone already, and failing here would fail every later run.
		if err != nil {
			u.logf("fixture %.80q: %v", f.Name, err)
		}
		if err := r.remove(); err != nil {
			return err
		}
	}
	if err := r.inDir(func(dir *fsx.Dir) error { return forgetOldest(u, dir) }); err != nil {
		return err
	}

	limited, cancel := u.untilCutoff(ctx)
	defer cancel()
	value, err := f.SetUp(limited)
	if err != nil {
		return fmt.Errorf("set-up: %w", err)
	}
	text, err := encode(value)
	if err == nil {
		err = r.write(text)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("storing its value: %w", err), f.tearDown(context.WithoutCancel(ctx), value))
	}
	return nil
}

func (f Fixture[T]) tearDown(ctx context.Context, value T) error {
	if f.TearDown == nil {
		return nil
	}
	if err := f.TearDown(ctx, value); err != nil {
		return fmt.Errorf("tear-down: %w", err)
	}
	return nil
}
