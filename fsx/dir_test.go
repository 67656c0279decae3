package fsx_test

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/lockdir/lockdir/fsx"
)

func TestErrorsNameThePathAndWrapTheCause(t *testing.T) {
	d := newDir(t)
	_, open := d.Open("missing", os.O_RDONLY)
	_, sub := d.Sub("missing")
	_, stat := d.Stat("missing")
	for _, err := range []error{open, sub, stat, d.Remove("missing"), d.RemoveDir("missing"), d.Link("missing", d, "source")} {
		failsWith(t, fs.ErrNotExist, err)
		if !fsx.IsGone(err) || strings.Count(err.Error(), d.Join("missing")) != 1 {
			t.Errorf("got %v", err)
		}
	}
	must(t, d.Create("file", nil))
	if _, err := d.Sub("file"); !fsx.IsGone(err) || fsx.IsGone(nil) || fsx.IsGone(fs.ErrPermission) {
		t.Errorf("IsGone is wrong (%v)", err)
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	d := newDir(t)
	must(t, d.Create("a", []byte("first")))
	must(t, d.Create("b", []byte("second")))
	failsWith(t, fs.ErrExist, d.Create("a", nil))
	failsWith(t, fs.ErrExist, d.Link("a", d, "b"))
	reads(t, d, "a", "first")
	if got, err := d.ReadFile("a", 2); string(got) != "fi" || err != nil {
		t.Errorf("the first 2 bytes are %q, %v", got, err)
	}
}

func TestAFileIDFollowsTheFileAndNotTheName(t *testing.T) {
	d := newDir(t)
	must(t, d.Create("a", []byte("abc")))
	must(t, d.Link("link", d, "a"))
	info, err := fsx.Identify(openFile(t, d, "a"))
	if err != nil || info.Size != 3 || info.Modified.IsZero() {
		t.Fatalf("got %+v, %v", info, err)
	}
	must(t, d.Remove("a"))
	must(t, d.Create("a", []byte("abc")))
	for name, want := range map[string]bool{"link": true, "a": false, "missing": false, "a/below": false} {
		if got, err := fsx.Names(d.Join(name), info.ID); got != want || err != nil {
			t.Errorf("%s names it: %v, %v", name, got, err)
		}
	}
}

func TestAListingHasEveryEntryThatStays(t *testing.T) {
	d := newDir(t)
	var stay []string
	for i := range 300 { // several reads' worth
		stay = append(stay, fmt.Sprintf("%0100d", i))
		must(t, d.Create(stay[i], nil))
	}
	var churn sync.WaitGroup
	defer churn.Wait()
	churn.Go(func() {
		for i := range 300 {
			name := "x" + strconv.Itoa(i)
			if d.Link(name, d, stay[0]) != nil || i%2 == 0 && d.Remove(name) != nil {
				t.Errorf("cannot change %s", name)
			}
		}
	})
	for range 20 {
		names, err := d.List()
		must(t, err)
		names = slices.DeleteFunc(names, func(name string) bool { return name[0] == 'x' })
		slices.Sort(names)
		if !slices.Equal(names, stay) {
			t.Fatalf("%d of %d entries are listed", len(names), len(stay))
		}
	}
}

func TestATemporaryDirectoryIsLocal(t *testing.T) { must(t, newDir(t).CheckLocal()) }

func TestAKernelLockExcludesOthersAndProbesLeaveNoTrace(t *testing.T) {
	d := newDir(t)
	must(t, d.Create("file", nil))
	must(t, d.Link("link", d, "file"))
	holder, rival, probe := openFile(t, d, "file"), openFile(t, d, "link"), openFile(t, d, "link")
	isLocked := func(want bool) {
		t.Helper()
		if got, err := fsx.IsLocked(probe); got != want || err != nil {
			t.Errorf("locked is %v, %v; want %v", got, err, want)
		}
	}
	isLocked(false)
	must(t, fsx.Lock(holder))
	isLocked(true)
	failsWith(t, fsx.ErrLocked, fsx.Lock(rival))
	must(t, fsx.Unlock(holder))
	isLocked(false)
	must(t, fsx.Lock(rival))
}

func TestMappingsShareTheFile(t *testing.T) {
	d := newDir(t)
	must(t, d.Create("file", []byte("before")))
	writer, err := fsx.Map(openFile(t, d, "file"), 6)
	must(t, err)
	reader, err := fsx.Map(openFile(t, d, "file"), 6)
	must(t, err)
	copy(writer.Bytes, "after!")
	if string(reader.Bytes) != "after!" {
		t.Errorf("the other mapping has %q", reader.Bytes)
	}
	must(t, writer.Sync())
	must(t, writer.Close())
	must(t, reader.Close())
	reads(t, d, "file", "after!")
}

func TestASecondCloseLeavesOtherDescriptorsAlone(t *testing.T) {
	path := t.TempDir()
	closed, err := fsx.OpenDir(path)
	must(t, err)
	must(t, closed.Close())
	next := keeper(t)(fsx.OpenDir(path)) // likely to get the same number
	_ = closed.Close()
	holds(t, next)
}
