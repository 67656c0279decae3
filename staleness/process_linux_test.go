//go:build !lockdir_portable

package staleness_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/staleness"
)

func TestAProgramsNameCannotForgeItsState(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	program := filepath.Join(t.TempDir(), "a) Z (b\n")
	must(t, os.Symlink(self, program))
	p := startOwner(t, testproc.Config{Program: program}).process
	if p.Program != filepath.Base(program) || p.Find() != staleness.Running {
		t.Errorf("%+v is found as %v", p, p.Find())
	}
	p.Boot += "x"
	if p.Find() != staleness.Ended {
		t.Errorf("its twin from another boot is found as %v", p.Find())
	}
}

func TestWatchesWithoutSleepersDoNotPileUp(t *testing.T) {
	pidfds := func() (n int) {
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if target, _ := os.Readlink(link); strings.Contains(target, "pidfd") {
				n++
			}
		}
		return n
	}
	p := startOwner(t, testproc.Config{}).process
	before := pidfds()
	var exits staleness.Exits
	for i := range 100 {
		p.Program = strconv.Itoa(i) // as good as another process
		_, stop := watch(t, &exits, p)
		stop()
	}
	if n := pidfds() - before; n > 8 {
		t.Errorf("%d descriptors are kept", n)
	}
	exits.Close()
	if pidfds() != before {
		t.Error("descriptors outlive Close")
	}
}
