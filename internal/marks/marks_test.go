package marks

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fsx"
)

const name = "marks"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, holds bool, what string) {
	t.Helper()
	if !holds {
		t.Errorf("want: %s", what)
	}
}

// dirWith returns a directory whose marks file has content, or which has none if that is nil.
func dirWith(t testing.TB, content []byte) *fsx.Dir {
	dir, err := fsx.OpenDir(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	if content != nil {
		must(t, os.WriteFile(dir.Join(name), content, 0o600))
	}
	return dir
}

func openIn(t testing.TB, dir *fsx.Dir) *Table {
	table, err := Open(dir, name)
	must(t, err)
	t.Cleanup(func() { must(t, table.Close()) })
	return table
}

func markOf(t *Table, file string) Mark { return t.Mark("keys/k", "k", file) }

// colliding returns the mark of another file that has the same words as m.
func colliding(t *Table, m Mark) Mark {
	for i := 0; ; i++ {
		if other := markOf(t, strconv.Itoa(i)); other.index() == m.index() {
			return other
		}
	}
}

func TestAMarkShowsInEveryTableOfItsFile(t *testing.T) {
	dir := dirWith(t, nil)
	owner, reader := openIn(t, dir), OpenExisting(dir, name, os.O_RDONLY)
	defer func() { must(t, reader.Close()) }()
	mark := markOf(owner, "a")
	for _, other := range []*Table{openIn(t, dir), reader} {
		want(t, !other.IsSet(markOf(other, "a")), "no mark at first")
		want(t, owner.Set(mark), "the word is free")
		want(t, other.IsSet(markOf(other, "a")), "the mark shows")
		want(t, !other.IsSet(other.Mark("keys/j", "j", "a")), "it is not that of another key's file")
		want(t, owner.Clear(mark), "it can be cleared")
	}
	want(t, !reader.Set(mark), "a reader sets nothing")
}

func TestFilesThatShareAWordLeaveEachOthersMarksAlone(t *testing.T) {
	table := openIn(t, dirWith(t, nil))
	first := markOf(table, "a")
	second := colliding(table, first)
	want(t, table.Set(first), "the word is free")
	want(t, !table.Set(second), "the word is taken")
	want(t, !table.Clear(second), "there is nothing to clear")
	want(t, table.IsSet(first) && !table.IsSet(second), "only the first is idle")

	table.Promise(first)
	want(t, table.Promised(first) && !table.Finished(first) && !table.Promised(second), "only the first has promised")
	table.Finish(first)
	want(t, table.Finished(first) && !table.Promised(first) && !table.Finished(second), "only the first has finished")
	table.Finish(second)
	want(t, table.Finished(second) && !table.Finished(first), "the later finish has the word")
}

func TestABellCountsRingsAndWantsApart(t *testing.T) {
	dir := dirWith(t, nil)
	ringer, listener := openIn(t, dir).Bell("keys/k", "k"), openIn(t, dir).Bell("keys/k", "k")
	want(t, ringer.Ring(), "it rings")
	ringer.Want()
	ringer.Want()
	rings, heardRings := listener.Rings()
	wants, heardWants := listener.Wants()
	want(t, heardRings && heardWants && rings == 1 && wants == 2, "one ring and two wants")
}

func TestAWakeUpIsNotLostWhetherItComesBeforeOrDuringTheSleep(t *testing.T) {
	if !CanSleep {
		t.Skip("this system cannot sleep on a word")
	}
	dir := dirWith(t, nil)
	holder, waiter := openIn(t, dir), openIn(t, dir)
	mark := markOf(holder, "a")
	want(t, !waiter.Listen(mark)(time.Millisecond), "no wake-up unless there is one")
	for _, wake := range []func(Mark){holder.Wake, holder.Finish} {
		sleep := waiter.Listen(mark)
		wake(mark)
		want(t, sleep(time.Hour), "woken by what came before")

		sleep, woken := waiter.Listen(mark), make(chan bool)
		go func() { woken <- sleep(time.Hour) }()
		waiter.Listen(mark)(time.Millisecond) // The other is most likely asleep after this.
		wake(mark)
		want(t, <-woken, "woken while asleep")
	}
}

// wantUseless checks that a table neither says nor does anything.
func wantUseless(t *testing.T, table *Table, mark Mark) {
	t.Helper()
	table.Promise(mark)
	want(t, !table.Promised(mark), "no promise")
	table.Finish(mark)
	table.Wake(mark)
	want(t, !table.IsSet(mark) && !table.Finished(mark), "no mark and no finish")
	want(t, !table.Clear(mark), "clearing fails")
	bell := table.Bell("keys/k", "k")
	bell.Want()
	want(t, !bell.Ring(), "ringing fails")
	_, heard := bell.Rings()
	want(t, !heard, "the bell cannot be read")
}

func TestNoTableMarksNothing(t *testing.T) {
	table := OpenExisting(dirWith(t, nil), name, os.O_RDWR)
	mark := markOf(table, "a")
	want(t, !table.Set(mark) && !table.Overwritten(mark) && !table.Outdated(), "nothing to set or notice")
	wantUseless(t, table, mark)
	must(t, table.Close())
}

func TestAFileThatIsEmptiedUnderItsMappingIsGivenUp(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows protects a file that is mapped")
	}
	for what, size := range map[string]int64{"left empty": 0, "filled with zeros": 8 * words} {
		t.Run(what, func(t *testing.T) {
			dir := dirWith(t, nil)
			table := openIn(t, dir)
			mark := markOf(table, "a")
			want(t, table.Set(mark) && !table.Outdated(), "a sound table")
			sleep := table.Listen(mark)
			must(t, errors.Join(os.Truncate(dir.Join(name), 0), os.Truncate(dir.Join(name), size)))
			sleep(time.Millisecond)
			wantUseless(t, table, mark)
			want(t, table.Outdated(), "it is outdated")
		})
	}
}

// Among the seeds is a copy of a file in which "a" is idle and finished.
func FuzzAnyContentGivesATableThatMarksNothing(f *testing.F) {
	dir := dirWith(f, nil)
	table := openIn(f, dir)
	table.Set(markOf(table, "a"))
	table.Finish(markOf(table, "a"))
	used, err := os.ReadFile(dir.Join(name))
	must(f, err)
	for _, seed := range [][]byte{{}, used, used[:100], append(used[:len(used):len(used)], 0), make([]byte, len(used))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		table := openIn(t, dirWith(t, content))
		mark := markOf(table, "a")
		want(t, !table.IsSet(mark) && !table.Finished(mark) && !table.Promised(mark), "nothing is said of the file")
		want(t, table.Bell("keys/k", "k").Ring() && !table.Outdated(), "a sound table")
		set := table.Set(mark)
		want(t, table.IsSet(mark) == set, "the mark shows if it was set")
	})
}
