package power

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

// A copy of a mounted image has what the kernel has written to the device, and
// nothing from its caches: just what power loss leaves.
func TestTokensRiseAndKeysFreeAfterPowerLossOnExt4(t *testing.T) {
	testproc.NeedRoot(t)
	device, top := filepath.Join(t.TempDir(), "ext4"), t.TempDir()
	dir := filepath.Join(top, "locks")
	testproc.Run(t, "mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", device, "4M")
	mounted := func(name string, f func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			testproc.Run(t, "mount", "-o", "loop,commit=600", device, top)
			t.Cleanup(func() { must(t, unix.Unmount(top, unix.MNT_DETACH)) })
			f(t)
		})
	}

	type outage struct {
		name    string
		image   []byte
		highest lockdir.Token
	}
	var outages []outage
	mounted("before", func(t *testing.T) {
		c := testproc.Config{Dir: dir}
		holder, waiter := testproc.Start(t, c), testproc.Start(t, c)
		cut := func(name string) {
			r := holder.Hold(testproc.Ask{Key: "passed"}) // a token that the disk has not heard of
			must(t, r.Release())
			image, err := os.ReadFile(device)
			must(t, err)
			outages = append(outages, outage{name, image, r.Granted()})
		}
		holder.Hold(testproc.Ask{Key: "held", Label: "label"})
		holder.Hold(testproc.Ask{Key: "read", Mode: "shared"})
		waiter.Ask(testproc.Ask{Key: "held"})
		testproc.Eventually(t, "the waiter has a ticket", func() bool {
			st, err := holder.Status("held")
			must(t, err)
			return len(st.Waiters) == 1
		})
		cut("only what lockdir synced")
		testproc.Run(t, "sync", filepath.Join(dir, "keys", "held"))
		cut("names without their content")
		testproc.Run(t, "sync", "--file-system", dir)
		cut("all but the last token")
	})

	for i, o := range outages {
		// The kernel may not have let go of the last device yet.
		must(t, os.Remove(device))
		must(t, os.WriteFile(device, o.image, 0o600))
		mounted(o.name, func(t *testing.T) {
			if locks, _ := filepath.Glob(filepath.Join(dir, "keys", "held", "*.lock")); i > 0 && len(locks) != 1 {
				t.Errorf("the image should have the holder's lock file, and has %q", locks)
			}
			inBoot(t, "the next boot", func(t *testing.T) { checkRecovery(t, dir, o.highest) })
		})
	}
}
