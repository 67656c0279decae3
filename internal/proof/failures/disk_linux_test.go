package failures

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	_ "unsafe" // for linkname

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

// refused checks that p's requests, waiting or not, fail with an error that names
// the cause and the place.
func (s scene) refused(p *testproc.Proc, cause syscall.Errno) {
	s.Helper()
	for _, ask := range []testproc.Ask{exclusive, try} {
		_, err := p.Ask(ask).Result()
		s.is(err, cause)
		s.says(err, cause.Error(), s.Dir)
	}
}

func (s scene) says(err error, words ...string) {
	s.Helper()
	for _, word := range words {
		if err == nil || errors.Is(err, lockdir.ErrBusy) || !strings.Contains(err.Error(), word) {
			s.Fatalf("got %v, want an error that says %q", err, word)
		}
	}
}

// sees checks that p's status names holder.
func (s scene) sees(p, holder *testproc.Proc) {
	s.Helper()
	st, err := p.Status(key)
	if err != nil || len(st.Holders) != 1 || st.Holders[0].PID != holder.PID {
		s.Fatalf("status: %v, %v; want process %d as the holder", st, err, holder.PID)
	}
}

// mount is for a test that is [testproc.Inside] its own namespace.
func (s scene) mount(source, target, kind string, flags uintptr, options string) (unmount func()) {
	s.Helper()
	s.must(unix.Mount(source, target, kind, flags, options))
	unmount = func() { _ = unix.Unmount(target, unix.MNT_DETACH) } // fails the second time
	s.Cleanup(unmount)
	return unmount
}

func TestFullDiskIsAnErrorAndReleaseStillWorks(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t) {
		return
	}
	for _, limit := range []string{"size=64k", "nr_inodes=32"} {
		t.Run(limit, func(t *testing.T) {
			s := newScene(t)
			disk := filepath.Dir(s.Dir)
			s.mount("tmpfs", disk, "tmpfs", 0, limit)
			holder, newcomer := s.start(), s.start()
			held := holder.Hold(exclusive)
			hot := testproc.Ask{Key: "hot"}
			holder.LeaveIdle(hot)
			resumed := holder.Hold(hot)
			var err error
			for i := 0; err == nil; i++ {
				err = os.WriteFile(filepath.Join(disk, strconv.Itoa(i)+".filler"), []byte{1}, 0o600)
			}
			s.is(err, syscall.ENOSPC)

			s.refused(newcomer, syscall.ENOSPC)
			_, err = holder.Ask(testproc.Ask{Key: "other", Label: "needs a file"}).Result()
			s.is(err, syscall.ENOSPC)
			s.sees(newcomer, holder)
			s.must(held.Release())
			s.must(resumed.Release())
			s.leftOnly(1, 1) // the hot key's idle file
			s.must(holder.Expire())
			s.leftOnly(1, 0)

			s.must(removeAll(s.list(disk, ".filler")...))
			s.follows(newcomer.Ask(try), held.Granted())
		})
	}
}

// leftOnly checks how many owner records there are, and how many files in keys.
func (s scene) leftOnly(owners, files int) {
	s.Helper()
	var found []string
	for _, dir := range s.list(s.path("keys"), "") {
		found = append(found, s.list(dir, "")...)
	}
	records, top := s.list(s.path("owners"), ""), s.list(s.Dir, "")
	if len(records) > owners || len(found) != files || len(top) > 5 {
		s.Fatalf("want at most %d records and %d files of keys, got %q, %q in %q", owners, files, records, found, top)
	}
}

func TestReadOnlyDiskIsAnErrorAndTheKeyFreesItselfAfterwards(t *testing.T) {
	t.Parallel()
	if !testproc.Inside(t) {
		return
	}
	s := newScene(t)
	holder, newcomer := s.start(), s.start()
	held := holder.Hold(exclusive)
	// A mount with files open for writing cannot turn read-only, so cover it.
	writable := s.mount(s.Dir, s.Dir, "", unix.MS_BIND, "")
	s.must(unix.Mount("", s.Dir, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))

	s.refused(newcomer, syscall.EROFS)
	s.sees(newcomer, holder)
	s.is(held.Release(), syscall.EROFS)
	s.sees(newcomer, holder)
	writable()
	s.follows(newcomer.Ask(exclusive), held.Granted())
}

func TestAWaiterNeedNotWaitForALockFileThatCannotBeRemoved(t *testing.T) {
	inBothStores(t, func(s scene) {
		holder, rival := s.start(), s.start()
		held := holder.Hold(exclusive)
		waiting := s.queue(rival, exclusive)
		holder.SetTrap(testproc.Trap{Op: seam.Remove, Suffix: ".lock", At: 1, Errno: syscall.EIO, Lasting: true})
		s.is(held.Release(), syscall.EIO)
		s.follows(waiting, held.Granted())
		s.sees(holder, rival)
		s.must(waiting.Release())
		holder.SetTrap(testproc.Trap{})
		s.awaitNoFiles()
	})
}

func TestKeyFreesItselfOnceItsLockFileCanBeRemoved(t *testing.T) {
	inBothStores(t, func(s scene) {
		holder, rival := s.start(), s.start()
		held := holder.Hold(exclusive)
		holder.SetTrap(testproc.Trap{Op: seam.Remove, Suffix: ".lock", At: 1, Errno: syscall.EIO, Lasting: true})
		s.is(held.Release(), syscall.EIO)
		s.must(holder.Close()) // which must not end the retries
		waiting := s.queue(rival, exclusive)
		holder.SetTrap(testproc.Trap{})
		s.follows(waiting, held.Granted())
	})
}

// The file system is an ordinary one, made to answer as FAT does.
func TestLackOfHardLinksIsNamed(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	p := s.start()
	p.SetTrap(testproc.Trap{Op: seam.Link, At: 1, Errno: syscall.EPERM, Lasting: true})
	s.refused(p, syscall.EPERM)
	_, err := p.Ask(exclusive).Result()
	s.says(err, "hard links")
	if st, err := p.Status(key); err != nil || !st.Idle() || len(s.list(s.Dir, "")) > 0 {
		t.Fatalf("status: %v, %v; left behind: %q", st, err, s.list(s.Dir, ""))
	}
}

// No server is involved: the child's table says that the local file system is NFS.
func TestNetworkFileSystemIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	top := filepath.Dir(s.Dir)
	for _, dir := range []string{top, s.Dir, s.path("deeper")} {
		s.Dir = dir
		_, err := s.withQuirk("remote").start().Ask(try).Result()
		s.is(err, lockdir.ErrNetwork)
		s.says(err, dir, "NFS", "local disk", "named volume")
		if left := s.list(top, ""); len(left) > 0 {
			t.Fatalf("left behind: %q", left)
		}
	}
}

//go:linkname networkKinds github.com/lockdir/lockdir/fsx.networkKinds
var networkKinds map[uint32]string

func init() {
	quirks["remote"] = func(string) error {
		var st unix.Statfs_t
		err := unix.Statfs(os.TempDir(), &st)
		networkKinds[uint32(st.Type)] = networkKinds[unix.NFS_SUPER_MAGIC]
		return err
	}
}
