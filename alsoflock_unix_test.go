//go:build unix

package lockdir_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestAFileThatChangesBeforeTheGrantIsLockedAgain(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"deleted": os.Remove,
		"replaced": func(path string) error {
			return errors.Join(os.WriteFile(path+"2", nil, 0o666), os.Rename(path+"2", path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, tries := lockPath(t), 0
			defer seam.Install(seam.Hooks{Before: func(seam.Op, string) error {
				tries++
				if tries == 1 {
					return change(path) // It is open, and not yet locked.
				}
				return nil
			}})()
			locks := lockdir.InMemory()
			lease := hold(t, locks, "k", lockdir.AlsoFlock(path))
			wantFileLocked(t, path)
			must(t, lease.Verify())

			// After the grant, the same change is a loss.
			must(t, change(path))
			wantError(t, lease.Verify(), lockdir.ErrLost)
			wantError(t, context.Cause(lease.Context()), lockdir.ErrLost)
			wantError(t, lease.Release(), lockdir.ErrLost)
			wantError(t, locks.Do(t.Context(), "k", func(context.Context, *lockdir.Lease) error { return change(path) }, lockdir.AlsoFlock(path)), lockdir.ErrLost)
			wantKeys(t, locks)
		})
	}
}

func TestAFIFODoesNotHangAlsoFlock(t *testing.T) {
	path := lockPath(t)
	must(t, unix.Mkfifo(path, 0o600))
	returned := make(chan error)
	go func() {
		returned <- lockdir.InMemory().Do(t.Context(), "k", func(context.Context, *lockdir.Lease) error { return nil }, lockdir.AlsoFlock(path))
	}()
	// Some systems have no kernel lock for a FIFO.
	if err := receive(t, "the request returns", returned); !errors.Is(err, errors.ErrUnsupported) {
		must(t, err)
	}
}

// playBequeather starts an heir that lives until it can read from a FIFO.
func playBequeather(args []string) error {
	locks, err := lockdir.Open(args[0])
	if err != nil {
		return err
	}
	lease, err := locks.Acquire(context.Background(), "k", lockdir.AlsoFlock(args[1]))
	if err != nil {
		return err
	}
	heir := exec.Command("cat")
	heir.Stdin, err = os.Open(args[2])
	if err != nil {
		return err
	}
	heir.ExtraFiles, err = lease.Inheritable()
	if err := errors.Join(err, heir.Start()); err != nil {
		return err
	}
	testproc.Pause("started")
	return lease.Release()
}

func init() { testproc.Role("bequeather", playBequeather) }

func TestAnHeirKeepsTheFileAfterAKillButNotAfterARelease(t *testing.T) {
	for _, killed := range []bool{true, false} {
		path := lockPath(t)
		must(t, unix.Mkfifo(path+".fifo", 0o600))
		lifeline, err := os.OpenFile(path+".fifo", os.O_RDWR, 0)
		must(t, err)
		t.Cleanup(func() { _ = lifeline.Close() })
		holder := testproc.Play(t, "bequeather", t.TempDir(), path, path+".fifo")
		holder.Expect("started")
		if !killed {
			holder.Say("")
			holder.Succeed()
			holdOld(t, path)
			continue
		}
		holder.Kill()
		next := queueForFile(t, lockdir.InMemory(), path)
		must(t, lifeline.Close())
		must(t, next.granted().Release())
	}
}

func TestAWriterThatLostItsFileClearsNoRecord(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, locks *lockdir.Locker) {
		must(t, hold(t, locks, "k", lockdir.Label("first")).Abandon())
		path := t.TempDir() + "/file"
		repairer := hold(t, locks, "k", lockdir.AlsoFlock(path))
		repairer.Abandoned()
		must(t, os.Remove(path))
		wantError(t, repairer.Release(), lockdir.ErrLost)
		wantAbandoned(t, locks, "first")
	})
}
