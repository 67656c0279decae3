package failures

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
)

// Users who need no account. All but root are also in the group team.
const (
	root  = 0
	alice = 60001
	bob   = 60002
	team  = 60100
)

// sharedScene has a lock directory that was made beforehand, as an administrator would.
func sharedScene(t *testing.T, uid, gid int, mode uint32) scene {
	t.Helper()
	testproc.NeedRoot(t)
	s := scene{t, testproc.Config{Dir: filepath.Join(testproc.PublicDir(t), "locks")}}
	s.must(os.Mkdir(s.Dir, 0))
	s.must(os.Chown(s.Dir, uid, gid))
	s.must(syscall.Chmod(s.Dir, mode))
	return s
}

// startAs starts a process of the given user, under umask 077.
func (s scene) startAs(uid int) *testproc.Proc {
	s.Helper()
	wrap := []string{"sh", "-c", `umask 077 && exec "$@"`, "sh"}
	if uid != root {
		wrap = append(wrap, "setpriv", fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), fmt.Sprint("--groups=", team))
	}
	return s.start(wrap...)
}

func TestUsersTakeOverFromEachOther(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gid  int
		mode uint32
	}{
		"group-writable": {team, 0o770},
		"setgid":         {team, 0o2770},
		"sticky":         {root, 0o1777},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sharedScene(t, root, c.gid, c.mode)
			second := s.startAs(alice)
			s.keepsUntilDeath(s.startAs(root), second) // root has made every file
			third := s.startAs(bob)
			s.busy(third)
			waiting := s.queue(third, exclusive)
			second.Kill()
			s.must(waiting.Release())
			s.must(third.Hold(testproc.Ask{Key: "new", Label: "with a note"}).Release())
			s.must(third.Prune())
		})
	}
}

func TestRootLeavesAPrivateDirectoryToItsOwner(t *testing.T) {
	t.Parallel()
	s := sharedScene(t, alice, alice, 0o700)
	admin, owner := s.startAs(root), s.startAs(alice)
	admin.Hold(testproc.Ask{Key: "other", Label: "with a note"})
	s.keepsUntilDeath(admin, owner)
	s.must(filepath.Walk(s.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Sys().(*syscall.Stat_t).Uid != alice || info.Mode().Perm()&0o077 != 0) {
			t.Errorf("%s is not private to the directory's owner: %v", path, info.Mode())
		}
		return err
	}))
	s.must(owner.Prune())
	if locks := s.list(s.path("keys", "other"), ".lock"); len(locks) > 0 || len(s.list(s.path("keys", "other"), ".abandoned")) != 1 {
		t.Errorf("the owner could not make a record of %q", locks)
	}
}

func TestFrozenWaiterIsPassedInAStickyDirectory(t *testing.T) {
	t.Parallel()
	for name, ask := range passers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sharedScene(t, root, root, 0o1777)
			// Whoever makes the key's directory can remove anything in it.
			s.must(s.startAs(root).Hold(exclusive).Release())
			s.passFrozen(s.startAs(alice), s.startAs(bob), ask)
		})
	}
}

func TestNoPermissionIsAnErrorAndNeverBusy(t *testing.T) {
	t.Parallel()
	s := sharedScene(t, alice, alice, 0o755)
	outsider := s.startAs(bob)
	s.refused(outsider, syscall.EACCES) // nothing is in it yet
	holder := s.startAs(alice)
	held := holder.Hold(exclusive)
	s.refused(outsider, syscall.EACCES)
	s.sees(outsider, holder)
	s.must(os.Chmod(s.Dir, 0o700))
	s.refused(outsider, syscall.EACCES)
	_, err := outsider.Status(key)
	s.is(err, syscall.EACCES) // and not "free"
	s.must(held.Release())
}

func TestDirectoryOpenedUpLaterSaysWhatToDo(t *testing.T) {
	t.Parallel()
	s := sharedScene(t, alice, alice, 0o700)
	s.must(s.startAs(alice).Hold(exclusive).Release())
	s.must(os.Chown(s.Dir, alice, team))
	s.must(syscall.Chmod(s.Dir, 0o2770))
	_, err := s.startAs(bob).Ask(try).Result()
	s.is(err, syscall.EACCES)
	s.says(err, s.Dir, "chgrp -R", "chmod -R")

	testproc.Run(s, "chgrp", "-R", fmt.Sprint(team), s.Dir)
	testproc.Run(s, "chmod", "-R", "g+rwX", s.Dir)
	s.must(s.startAs(bob).Hold(try).Release())
}
