package staleness_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/staleness"
)

func TestAnOwnerIsAliveThroughEveryLinkUntilItCloses(t *testing.T) {
	dir := openDir(t, t.TempDir())
	o, err := staleness.Publish(dir)
	must(t, err)
	other, err := staleness.Publish(dir)
	must(t, err)
	if !filename.IsOwner(o.Name()) || o.Name() == other.Name() {
		t.Errorf("the names are %q and %q", o.Name(), other.Name())
	}
	must(t, dir.Link("link", dir, o.Name()))
	if same, err := fsx.Names(dir.Join("link"), o.FileID()); !same {
		t.Errorf("the link is another file (%v)", err)
	}
	for _, name := range []string{o.Name(), "link", "link"} {
		if p := examine(t, dir, name, false); p != staleness.Self() || p.PID != os.Getpid() {
			t.Errorf("%s names %+v", name, p)
		}
	}
	must(t, o.Close())
	examine(t, dir, "link", true) // though its process runs
	if _, dead, err := staleness.Examine(dir, o.Name()); dead || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing record: dead is %v, %v", dead, err)
	}

	must(t, dir.Remove(other.Name()))
	must(t, other.Close())
}

func TestAKilledOwnerIsDead(t *testing.T) {
	o := startOwner(t, testproc.Config{})
	o.Kill()
	if p := examine(t, o.dir, o.name, true); p != o.process || p.Program == "" || p.IsSelf() || p.Find() == staleness.Running {
		t.Errorf("its record names %+v", p)
	}
}

func TestTheKernelLockOutweighsWhateverARecordSays(t *testing.T) {
	dir := openDir(t, t.TempDir())
	me := staleness.Self()
	for name, text := range map[string][]byte{
		"empty":           nil,
		"nuls":            make([]byte, 200),
		"huge":            []byte(strings.Repeat("pid 1\n", 1e4)),
		"cut":             staleness.Record(me)[:12],
		"other-boot":      staleness.Record(staleness.Process{PID: 1, Start: 1, Boot: "earlier", Namespace: me.Namespace}),
		"other-namespace": staleness.Record(staleness.Process{PID: 1, Start: 1, Boot: me.Boot, Namespace: "container"}),
		"before-exec":     staleness.Record(me),
	} {
		f, err := dir.Publish(name, text, fsx.Lock)
		must(t, err)
		examine(t, dir, name, false)
		must(t, fsx.Unlock(f))
		examine(t, dir, name, true)
	}
}

func failing(op seam.Op) (restore func()) {
	return seam.Install(seam.Hooks{Before: func(now seam.Op, _ string) error {
		if now == op {
			return syscall.EIO
		}
		return nil
	}})
}

func TestAnErrorIsNeverAVerdictOfDeath(t *testing.T) {
	dir := openDir(t, t.TempDir())
	write(t, dir, "record", staleness.Process{})
	examine(t, dir, "record", true)
	for _, op := range []seam.Op{seam.Open, seam.Read, seam.Lock} {
		restore := failing(op)
		if _, dead, err := staleness.Examine(dir, "record"); dead || !errors.Is(err, syscall.EIO) {
			t.Errorf("when %s fails: dead is %v, %v", op, dead, err)
		}
		restore()
	}
}

func TestAFailedPublishLeavesNothing(t *testing.T) {
	dir := openDir(t, t.TempDir())
	for _, op := range []seam.Op{seam.Create, seam.Write, seam.Stat, seam.Lock, seam.Link} {
		restore := failing(op)
		_, err := staleness.Publish(dir)
		restore()
		if names, _ := dir.List(); len(names) > 0 || !errors.Is(err, syscall.EIO) {
			t.Errorf("when %s fails: %v, and %q is left", op, err, names)
		}
	}
}

func TestOwnerNamesAreNothingElse(t *testing.T) {
	good := strings.Repeat("a7", 13)
	for _, name := range []string{"", good[1:], good + "a", strings.ToUpper(good), "../" + good[3:], "1" + good[1:]} {
		if filename.IsOwner(name) {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestARecordNeverLooksOldWhileItsOwnerIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := openDir(t, t.TempDir())
		o, err := staleness.Publish(dir)
		must(t, err)
		must(t, dir.Link("link", dir, o.Name()))
		longAgo := time.Now().AddDate(-1, 0, 0)
		isRenewed := func() bool {
			must(t, os.Chtimes(dir.Join("link"), longAgo, longAgo))
			time.Sleep(time.Hour + time.Second)
			info, err := dir.Stat("link")
			must(t, err)
			return info.Modified.After(longAgo)
		}
		for hour := range 2 {
			if !isRenewed() {
				t.Errorf("it was not renewed in hour %d", hour)
			}
		}
		must(t, o.Close())
	})
}

func TestRemoveDeadLeavesAFileThatIsNoRecord(t *testing.T) {
	dir := openDir(t, t.TempDir())
	if err := dir.Create("notes.txt", nil); err != nil {
		t.Fatal(err)
	}
	if removed, err := staleness.RemoveDead(dir, "notes.txt"); removed || err != nil {
		t.Errorf("removed: %v, %v", removed, err)
	}
}
