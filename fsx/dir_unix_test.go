//go:build unix

package fsx_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

func lstat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info
}

func TestEntriesTakeTheDirectorysPermissionsWhateverTheUmask(t *testing.T) {
	for mode, umask := range map[fs.FileMode]int{0o700: 0, 0o755: 0o077, 0o770: 0o077, 0o777 | fs.ModeSticky: 0o077} {
		path := t.TempDir()
		must(t, os.Chmod(path, mode))
		old := unix.Umask(umask)
		t.Cleanup(func() { unix.Umask(old) })
		d := keeper(t)(fsx.OpenDir(path))

		// At no step may others meet a directory that they cannot write to.
		restore := seam.Install(seam.Hooks{Before: func(seam.Op, string) error {
			if info, err := os.Lstat(d.Join("sub")); err == nil && mode&0o022 != 0 && info.Mode() != mode|fs.ModeDir {
				t.Errorf("in %v a directory appeared as %v", mode, info.Mode())
			}
			return nil
		}})
		sub := keeper(t)(d.MakeSub("sub"))
		restore()
		must(t, sub.Create("created", nil))
		must(t, publish(sub, "published", "", fsx.Lock))
		for name, want := range map[string]fs.FileMode{"": mode | fs.ModeDir, "created": mode & 0o666, "published": mode & 0o666} {
			if got := lstat(t, sub.Join(name)).Mode(); got != want {
				t.Errorf("%s is %v, want %v", sub.Join(name), got, want)
			}
		}
		must(t, fsx.MakePrivate(d.Join("a/b")))
		must(t, fsx.MakePrivate(path))
		if private, kept := lstat(t, d.Join("a")).Mode(), lstat(t, path).Mode(); private.Perm() != 0o700 || kept != mode|fs.ModeDir {
			t.Errorf("MakePrivate made %v, and left %v as %v", private, mode, kept)
		}
	}
}

func TestRootGivesItsEntriesToTheDirectorysOwner(t *testing.T) {
	testproc.NeedRoot(t)
	path := t.TempDir()
	must(t, os.Chown(path, 1234, 5678))
	must(t, os.Chmod(path, 0o770))
	sub := keeper(t)(keeper(t)(fsx.OpenDir(path)).MakeSub("sub"))
	must(t, sub.Create("file", nil))
	for _, name := range []string{"", "file"} {
		if st := lstat(t, sub.Join(name)).Sys().(*syscall.Stat_t); st.Uid != 1234 || st.Gid != 5678 {
			t.Errorf("%s belongs to %d:%d", sub.Join(name), st.Uid, st.Gid)
		}
	}
}

func TestSymbolicLinksAreNotFollowed(t *testing.T) {
	d, outside := newDir(t), newDir(t)
	must(t, outside.Create("file", []byte("kept")))
	for name, target := range map[string]string{"dir": "", "file": "file", "dangling": "missing"} {
		must(t, os.Symlink(outside.Join(target), d.Join(name)))
		_, read := d.ReadFile(name, 10)
		_, sub := d.MakeSub(name)
		_, open := fsx.OpenDir(d.Join(name))
		for i, err := range []error{read, sub, open, d.Create(name, nil), d.RemoveDir(name)} {
			if err == nil {
				t.Errorf("call %d followed %s", i, name)
			}
		}
		must(t, d.Remove(name))
	}
	holds(t, outside, "file")
	reads(t, outside, "file", "kept")
}

func TestAFIFODoesNotHangAReader(t *testing.T) {
	d := newDir(t)
	must(t, unix.Mkfifo(d.Join("fifo"), 0o600))
	reads(t, d, "fifo", "")
}

func TestADuplicateKeepsTheLockUntilUnlock(t *testing.T) {
	d := newDir(t)
	f, err := d.Publish("file", nil, fsx.Lock)
	must(t, err)
	first, err := fsx.Duplicate(f)
	must(t, err)
	second, err := fsx.Duplicate(f)
	must(t, err)
	must(t, f.Close())
	rival := openFile(t, d, "file")
	failsWith(t, fsx.ErrLocked, fsx.Lock(rival))
	must(t, fsx.Unlock(first))
	must(t, fsx.Lock(rival))
	must(t, second.Close())
}

func TestResolveMeansWhatTheSystemWould(t *testing.T) {
	root := newDir(t).Path()
	must(t, os.MkdirAll(root+"/real/deep", 0o700))
	for link, target := range map[string]string{"link": "real/deep", "dangling": "real/later", "loop": "loop"} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	t.Chdir(root + "/link")
	for path, want := range map[string]string{
		".": "real/deep", "..": "real", "../new": "real/new", "a b/é/": "real/deep/a b/é", "new/.": "real/deep/new",
		root + "/link": "real/deep", root + "/link/../new/er": "real/new/er", root + "/dangling/x": "real/later/x",
	} {
		if got, err := fsx.Resolve(path); got != filepath.Join(root, want) || err != nil {
			t.Errorf("%s is %s, %v; want %s", path, got, err, want)
		}
	}
	if got, err := fsx.Resolve(root + "/loop/x"); err == nil {
		t.Errorf("a loop is %s", got)
	}
}

func TestARemovedDirectoryTakesNoEntries(t *testing.T) {
	d := newDir(t)
	sub := keeper(t)(d.MakeSub("sub"))
	must(t, sub.Create("file", nil))
	if d.RemoveDir("sub") == nil {
		t.Fatal("a directory in use was removed")
	}
	must(t, sub.Remove("file"))
	must(t, d.RemoveDir("sub"))

	must(t, d.Create("source", nil))
	failsWith(t, fs.ErrNotExist, sub.Create("file", nil))
	failsWith(t, fs.ErrNotExist, sub.Link("link", d, "source"))
	_, err := sub.MakeSub("below")
	failsWith(t, fs.ErrNotExist, err)
}
