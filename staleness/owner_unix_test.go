//go:build unix

package staleness_test

import (
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/staleness"
)

func TestAFrozenOwnerIsAliveAndAZombieIsDead(t *testing.T) {
	o := startOwner(t, testproc.Config{})
	o.Freeze()
	examine(t, o.dir, o.name, false)
	o.KillUnreaped()
	testproc.Eventually(t, "the zombie counts as dead", func() bool {
		_, dead, err := staleness.Examine(o.dir, o.name)
		must(t, err)
		return dead
	})
}

func TestCloseEndsAnOwnerWhoseDescriptorWasHandedOn(t *testing.T) {
	dir := openDir(t, t.TempDir())
	o, err := staleness.Publish(dir)
	must(t, err)
	must(t, dir.Link("link", dir, o.Name()))
	f, err := o.Inheritable()
	must(t, err)
	must(t, f.Close())
	examine(t, dir, "link", false)

	f, err = o.Inheritable()
	must(t, err)
	must(t, o.Close())
	examine(t, dir, "link", true)
	must(t, f.Close())
}
