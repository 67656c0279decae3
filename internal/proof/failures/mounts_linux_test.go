package failures

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/testproc"
)

var fuse = flag.Bool("fuse", false, "also test FUSE mounts, which needs bindfs and fuse-overlayfs")

// layers is the directories of an overlay, on a tmpfs of their own.
type layers struct {
	merged, upper scene
	options       string
}

func newLayers(t *testing.T) layers {
	s := newScene(t)
	top := filepath.Dir(s.Dir)
	s.mount("tmpfs", top, "tmpfs", 0, "")
	for _, name := range []string{"lower", "upper", "work", "merged"} {
		s.must(os.Mkdir(filepath.Join(top, name), 0o700))
	}
	l := layers{s, s, fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", top)}
	l.merged.Dir, l.upper.Dir = filepath.Join(top, "merged", "locks"), filepath.Join(top, "upper", "locks")
	return l
}

func (l layers) mount() (unmount func()) {
	return l.merged.mount("overlay", filepath.Dir(l.merged.Dir), "overlay", 0, l.options)
}

// mountWith runs a FUSE program, which returns when the mount is ready.
func (l layers) mountWith(program string, args ...string) {
	target := filepath.Dir(l.merged.Dir)
	l.merged.must(exec.Command(program, append(args, target)...).Run())
	l.merged.Cleanup(func() { l.merged.must(unix.Unmount(target, unix.MNT_DETACH)) })
}

// spares checks that a process on the other side of an overlay, who sees neither the
// PID nor the kernel lock of a holder in s, leaves it its key.
func (s scene) spares(other scene) (held, waiting *testproc.Request) {
	s.Helper()
	held = s.start(container...).Hold(exclusive)
	rival := other.start()
	_, err := rival.Ask(try).Result()
	s.says(err, other.Dir, "overlay", "same mount")
	s.must(rival.Prune())
	return held, other.queue(rival, exclusive)
}

func TestHolderOnTheOtherSideOfAnOverlayKeepsItsKey(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t) {
		return
	}
	for _, side := range []string{"merged", "upper"} {
		t.Run(side, func(t *testing.T) {
			l := newLayers(t)
			l.mount()
			s, other := l.merged, l.upper
			if side == "upper" {
				s, other = other, s
			}
			held, waiting := s.spares(other)
			s.must(held.Release())
			s.follows(waiting, held.Granted())
		})
	}
}

func TestDeadHolderOnTheOtherSideOfAnOverlayIsLeftToItsOwnSide(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t) {
		return
	}
	l := newLayers(t)
	l.mount()
	s := l.merged
	holder := s.start()
	token := holder.Hold(exclusive).Granted()
	holder.Kill()
	_, err := l.upper.start().Ask(try).Result()
	s.says(err, "overlay", "break")
	if h := l.upper.status().Holders; len(h) != 1 || h[0].Orphaned {
		t.Fatalf("holders: %+v, want one, and no word of a child", h)
	}
	s.follows(s.start().Ask(try), token)
}

func TestDeadHolderIsTakenOverWhenItsOverlayIsMountedAgain(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t) {
		return
	}
	l := newLayers(t)
	s, unmount := l.merged, l.mount()
	holder := s.start(container...)
	token := holder.Hold(exclusive).Granted()
	holder.Kill()
	unmount()
	s.mount("tmpfs", t.TempDir(), "tmpfs", 0, "") // takes the overlay's device number
	l.mount()
	s.follows(s.start(container...).Ask(exclusive), token)
}

// As when a project's directory is copied into an image.
func TestHolderMeansNothingInACopyOnAnOverlay(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t) {
		return
	}
	l := newLayers(t)
	l.mount()
	s := l.merged
	s.Dir = filepath.Join(s.Dir, "..", "..", "original")
	token := s.start(container...).Hold(exclusive).Granted()
	s.must(os.CopyFS(l.merged.Dir, os.DirFS(s.Dir)))
	s.follows(l.merged.start().Ask(try), token)
}

func TestFUSEIsRefusedExceptAsAnOverlay(t *testing.T) {
	if !*fuse {
		t.Skip("needs -fuse")
	}
	if !testproc.Inside(t, "--pid", "--mount-proc") {
		return
	}
	t.Run("bindfs", func(t *testing.T) {
		l := newLayers(t)
		l.mountWith("bindfs", filepath.Dir(l.upper.Dir))
		s := l.merged
		_, err := s.start().Ask(try).Result()
		s.says(err, s.Dir, "FUSE", "local disk")
		if left := s.list(s.Dir, ""); len(left) > 0 {
			t.Fatalf("left behind: %q", left)
		}
	})
	t.Run("fuse-overlayfs", func(t *testing.T) {
		l := newLayers(t)
		l.mountWith("fuse-overlayfs", "-o", l.options)
		s := l.merged
		s.keepsUntilDeath(s.start(container...), s.start())
	})
	t.Run("behind fuse-overlayfs", func(t *testing.T) {
		l := newLayers(t)
		l.mountWith("fuse-overlayfs", "-o", l.options)
		held, _ := l.merged.spares(l.upper)
		l.merged.must(held.Release())
	})
}
