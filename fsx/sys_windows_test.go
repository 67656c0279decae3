package fsx_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fsx"
)

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func windowsDir(t *testing.T, path string) *fsx.Dir {
	t.Helper()
	d, err := fsx.OpenDir(path)
	succeeds(t, err)
	t.Cleanup(func() { succeeds(t, d.Close()) })
	return d
}

func listsOnly(t *testing.T, d *fsx.Dir, want ...string) {
	t.Helper()
	names, err := d.List()
	succeeds(t, err)
	slices.Sort(names)
	if !slices.Equal(names, want) {
		t.Fatalf("the directory holds %q, want %q", names, want)
	}
}

func TestWindowsLinkToAnOpenLockedFileGoesAtOnceAndCanComeBack(t *testing.T) {
	d := windowsDir(t, t.TempDir())
	record, err := d.Publish("record", []byte("text"), fsx.Lock)
	succeeds(t, err)
	defer func() { succeeds(t, fsx.Unlock(record)) }()
	for _, remove := range []func() error{
		func() error { return d.Remove("link") },
		func() error { return fsx.Remove(d.Join("link")) },
	} {
		succeeds(t, d.Link("link", d, "record"))
		if err := d.Link("link", d, "record"); !errors.Is(err, fs.ErrExist) {
			t.Fatalf("linking twice: %v", err)
		}
		reader, err := d.Open("link", os.O_RDONLY)
		succeeds(t, err)
		defer func() { succeeds(t, reader.Close()) }()

		succeeds(t, remove())
		listsOnly(t, d, "record")
		if _, err := d.Stat("link"); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("stat after removal: %v", err)
		}
		if err := remove(); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("removing twice: %v", err)
		}
		text, err := fsx.Read(reader, 100)
		succeeds(t, err)
		if locked, err := fsx.IsLocked(reader); !locked || err != nil || string(text) != "text" {
			t.Fatalf("the reader finds %q, locked %v, error %v", text, locked, err)
		}
	}
}

func TestWindowsRemoveWaitsForAReaderThatForbidsIt(t *testing.T) {
	d := windowsDir(t, t.TempDir())
	succeeds(t, d.Create("file", nil))
	reader, err := os.Open(d.Join("file")) // without delete sharing
	succeeds(t, err)
	time.AfterFunc(20*time.Millisecond, func() { _ = reader.Close() })
	succeeds(t, d.Remove("file"))
	listsOnly(t, d)
}

func TestWindowsRenameWaitsForAReaderThatForbidsIt(t *testing.T) {
	d := windowsDir(t, t.TempDir())
	succeeds(t, d.Create("file", []byte("old")))
	reader, err := os.Open(d.Join("file"))
	succeeds(t, err)
	time.AfterFunc(200*time.Millisecond, func() { _ = reader.Close() })
	succeeds(t, d.Create("draft", []byte("new")))
	succeeds(t, fsx.Rename(d.Join("draft"), d.Join("file")))
	reads(t, d, "file", "new")
	listsOnly(t, d, "file")
}

func TestWindowsDirectoryRemovedWhileOpenNeverBlocksItsName(t *testing.T) {
	d := windowsDir(t, t.TempDir())
	old, err := d.MakeSub("sub")
	succeeds(t, err)
	defer func() { succeeds(t, old.Close()) }()
	removed := d.RemoveDir("sub") == nil // only where that takes effect at once
	if err := old.Create("old", nil); removed && !errors.Is(err, fs.ErrNotExist) || !removed && err != nil {
		t.Fatalf("removed: %v, but creating a file in it gives: %v", removed, err)
	}
	again, err := d.MakeSub("sub")
	succeeds(t, err)
	succeeds(t, errors.Join(again.Create("new", nil), again.Close()))
	if d.RemoveDir("sub") == nil {
		t.Fatal("removed a directory that has a file")
	}
}

func TestWindowsPathsHaveNoLimitOf260(t *testing.T) {
	part := strings.Repeat("d", 120)
	path := filepath.Join(t.TempDir(), part, part, part)
	succeeds(t, fsx.MakePrivate(path))
	for _, spelling := range []string{path, filepath.ToSlash(path), `\\?\` + path} {
		d := windowsDir(t, spelling)
		succeeds(t, d.CheckLocal())
		succeeds(t, d.Create(part, nil))
		listsOnly(t, d, part)
		succeeds(t, fsx.Remove(d.Join(part)))
		sub, err := d.MakeSub("sub")
		succeeds(t, err)
		succeeds(t, errors.Join(sub.Close(), d.RemoveDir("sub")))
		listsOnly(t, d)
	}
}
