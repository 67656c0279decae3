//go:build unix

package lockdir_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// The holder takes two keys, and starts an heir that lives until its input ends.
func init() {
	testproc.Role("holder with an heir", func(args []string) error {
		locks, err := lockdir.Open(args[0])
		if err != nil {
			return err
		}
		lease, err := locks.AcquireAll(context.Background(), []string{"a", "b"})
		if err != nil {
			return err
		}
		heir := exec.Command("cat")
		heir.Stdin = os.Stdin
		heir.ExtraFiles, err = lease.Inheritable()
		if err != nil {
			return err
		}
		if err := heir.Start(); err != nil {
			return err
		}
		fmt.Println("handed on")
		return heir.Wait()
	})
}

func TestAnInheritedLeaseLastsUntilTheHeirEnds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	holder := testproc.Play(t, "holder with an heir", dir)
	holder.Expect("handed on")
	holder.Kill()
	if state := holder.Wait(); state.Exited() {
		t.Fatalf("the holder ended with %v, want it killed", state)
	}

	locks := open(t, dir)
	_, err := locks.Prune(t.Context())
	must(t, err)
	wantBusy(t, locks, "a")
	next := queue(t, locks, "b")
	must(t, holder.Input.Close())
	next.granted()
	hold(t, locks, "a")
}

func TestAReleaseEndsAnInheritedLease(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lease := hold(t, open(t, dir), "k")
	closed, err := lease.Inheritable()
	must(t, err)
	must(t, closed[0].Close())
	wantBusy(t, open(t, dir), "k") // closing a copy drops nothing

	kept, err := lease.Inheritable()
	must(t, err)
	must(t, lease.Release())
	hold(t, open(t, dir), "k")
	must(t, kept[0].Close())
	if _, err := lease.Inheritable(); err == nil {
		t.Error("a released lease can be inherited")
	}
}

func TestASlotsIndexIsHandedOnWithItsLease(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lease := hold(t, open(t, dir), "k", lockdir.Slots(2))
	must(t, os.Remove(dir+"/fence")) // The index then gets an owner record of its own.
	wantSlot(t, lease, 0)
	index, err := os.Stat(only(t, dir, "keys/locktest*/*.lock"))
	must(t, err)
	files, err := lease.Inheritable()
	must(t, err)
	handedOn := false
	for _, f := range files {
		info, err := f.Stat()
		must(t, err)
		handedOn = handedOn || os.SameFile(info, index)
		must(t, f.Close())
	}
	if !handedOn {
		t.Errorf("none of the %d descriptors keeps the index", len(files))
	}
}
