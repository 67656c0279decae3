package fsx_test

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/leftover"
	"github.com/lockdir/lockdir/internal/seam"
)

func publish(d *fsx.Dir, name, content string, prepare func(*os.File) error) error {
	f, err := d.Publish(name, []byte(content), prepare)
	if err != nil {
		return err
	}
	return f.Close()
}

func TestOfRacingPublishersOneWins(t *testing.T) {
	d := newDir(t)
	results := make([]error, 8)
	var all sync.WaitGroup
	for i := range results {
		all.Go(func() { results[i] = publish(d, "file", strconv.Itoa(i), fsx.Lock) })
	}
	all.Wait()
	winner := slices.Index(results, nil)
	reads(t, d, "file", strconv.Itoa(winner))
	holds(t, d, "file")
	for i, err := range results {
		if i != winner {
			failsWith(t, fs.ErrExist, err)
		}
	}
}

func TestAFileAppearsOnlyOncePreparedEvenIfSweptMeanwhile(t *testing.T) {
	d := newDir(t)
	must(t, d.Create(".stray", nil))
	rounds := 0
	must(t, publish(d, "file", "content", func(*os.File) error {
		names, err := d.List()
		if slices.Contains(names, "file") {
			t.Error("the file is there already")
		}
		rounds++
		if rounds < 3 {
			for _, name := range names {
				leftover.RemoveTemp(d, name)
			}
		}
		return err
	}))
	if rounds != 3 {
		t.Errorf("it was prepared %d times, want 3", rounds)
	}
	reads(t, d, "file", "content")
	holds(t, d, ".stray", "file")
}

func TestACreationThatFailsAtAnyStepIsWholeOrAbsent(t *testing.T) {
	for name, create := range map[string]func(*fsx.Dir) error{
		"Create":  func(d *fsx.Dir) error { return d.Create("new", []byte("x")) },
		"Publish": func(d *fsx.Dir) error { return publish(d, "new", "x", fsx.Sync) },
		"MakeSub": func(d *fsx.Dir) error {
			sub, err := d.MakeSub("new")
			if err != nil {
				return err
			}
			return sub.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			for failAt, steps := 1, 1; failAt <= steps+1; failAt++ {
				d := newDir(t)
				steps = 0
				restore := seam.Install(seam.Hooks{Before: func(seam.Op, string) error {
					steps++
					if steps == failAt {
						return syscall.ENOSPC
					}
					return nil
				}})
				err := create(d)
				restore()
				if err != nil {
					failsWith(t, syscall.ENOSPC, err)
					holds(t, d)
					continue
				}
				names, _ := d.List()
				names = slices.DeleteFunc(names, func(name string) bool { return leftover.RemoveTemp(d, name) })
				if !slices.Equal(names, []string{"new"}) {
					t.Errorf("after a failure at step %d it holds %q", failAt, names)
				}
			}
		})
	}
}

func TestMoveReplacesNothing(t *testing.T) {
	d := newDir(t)
	must(t, errors.Join(d.Create("first", []byte("1")), d.Create("second", []byte("2"))))
	must(t, d.Move("file", "first"))
	failsWith(t, fs.ErrExist, d.Move("file", "second"))
	failsWith(t, fs.ErrNotExist, d.Move("other", "first"))
	reads(t, d, "file", "1")
	holds(t, d, "file", "second")
}

func TestMakeSubSurvivesRivalsWhoCreateAndRemove(t *testing.T) {
	d := newDir(t)
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			for range 50 {
				sub, err := d.MakeSub("sub")
				if err == nil {
					err = sub.Close()
				}
				if err != nil {
					t.Error(err)
				}
				_ = d.RemoveDir("sub") // or a rival has
			}
		})
	}
	all.Wait()
}

func TestRenameTakesThePlaceOfAnExistingFile(t *testing.T) {
	d := newDir(t)
	must(t, d.Create("file", []byte("old")))
	failsWith(t, fs.ErrNotExist, fsx.Rename(d.Join("draft"), d.Join("file")))
	reads(t, d, "file", "old")
	must(t, d.Create("draft", []byte("new")))
	must(t, fsx.Rename(d.Join("draft"), d.Join("file")))
	reads(t, d, "file", "new")
	holds(t, d, "file")
}
