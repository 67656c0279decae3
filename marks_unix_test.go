//go:build unix

package lockdir_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/testproc"
)

// marksFile is the path of one. Windows lets nobody do these things to a mapped file.
type marksFile string

func marksOf(c testproc.Config) marksFile { return marksFile(filepath.Join(c.Dir, "marks")) }

func (m marksFile) read(t *testing.T) []byte {
	content, err := os.ReadFile(string(m))
	must(t, err)
	return content
}

func (m marksFile) overwrite(content []byte) error {
	f, err := os.OpenFile(string(m), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}

// harms have a copy from when the key's lock file was idle.
var harms = map[string]func(m marksFile, old []byte) error{
	"deleted":   func(m marksFile, _ []byte) error { return os.Remove(string(m)) },
	"emptied":   func(m marksFile, _ []byte) error { return os.Truncate(string(m), 0) },
	"cut short": func(m marksFile, _ []byte) error { return os.Truncate(string(m), 100) },
	"zeroed":    func(m marksFile, old []byte) error { return m.overwrite(make([]byte, len(old))) },
	"replaced by a copy": func(m marksFile, old []byte) error {
		return errors.Join(os.WriteFile(string(m)+".copy", old, 0o600), os.Rename(string(m)+".copy", string(m)))
	},
}

// wantHealed checks that the two share a marks file again: each sees past the other's
// idle lock file.
func wantHealed(t *testing.T, a, b *testproc.Proc) {
	t.Helper()
	for _, p := range []*testproc.Proc{a, b} {
		must(t, p.Expire())
		p.LeaveIdle(hot) // This is when it notices.
		must(t, p.Expire())
	}
	for _, pair := range [][2]*testproc.Proc{{a, b}, {b, a}} {
		owner, rival := pair[0], pair[1]
		owner.LeaveIdle(hot)
		owner.SetTrap(testproc.Trap{})
		must(t, owner.Hold(hot).Release())
		if steps, _ := owner.Steps(); slices.ContainsFunc(steps, func(s testproc.Step) bool { return s.Op == seam.Link }) {
			t.Fatalf("a lease on a hot key takes the steps %v", steps)
		}
		must(t, rival.Hold(testproc.Ask{Key: "k", Try: true}).Release())
		must(t, owner.Expire())
	}
}

func wantRefused(t *testing.T, p *testproc.Proc) {
	t.Helper()
	_, err := p.Ask(testproc.Ask{Key: "k", Label: hot.Label, Try: true}).Result()
	wantError(t, err, lockdir.ErrBusy)
}

func TestHarmToTheMarksFileLeavesAHolderItsKey(t *testing.T) {
	t.Parallel()
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			c := testproc.Config{Dir: t.TempDir()}
			veteran, newcomer := testproc.Start(t, c), testproc.Start(t, c)
			must(t, veteran.Hold(testproc.Ask{Key: "other"}).Release())
			owner, _ := leaveIdle(t, c)
			old := marksOf(c).read(t)
			held := owner.Hold(hot)
			must(t, harm(marksOf(c), old))
			wantRefused(t, veteran)
			wantRefused(t, newcomer)
			wantLabels(t, status(t, open(t, c.Dir), "k").Holders, "hot")
			must(t, held.Release())
			wantHealed(t, owner, veteran)
			wantHealed(t, owner, newcomer)
		})
	}
}

func TestHarmToTheMarksFileLetsNoIdleFilePassAHolder(t *testing.T) {
	t.Parallel()
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			c := testproc.Config{Dir: t.TempDir()}
			owner, _ := leaveIdle(t, c)
			old := marksOf(c).read(t)
			rival := testproc.Start(t, c)
			held := rival.Hold(testproc.Ask{Key: "k"})
			must(t, harm(marksOf(c), old))
			wantRefused(t, owner)
			must(t, held.Release())
			wantHealed(t, owner, rival)
		})
	}
}

// The copy says that the holder's lock file is idle, and the rival cannot but believe it.
func TestAHolderIsToldIfAnOldCopyIsWrittenOverTheMarksFile(t *testing.T) {
	t.Parallel()
	for how, learn := range map[string]func(*testproc.Request) error{
		"by its context": (*testproc.Request).Ended,
		"by its release": (*testproc.Request).Release,
	} {
		t.Run(how, func(t *testing.T) {
			c := testproc.Config{Dir: t.TempDir()}
			rival := testproc.Start(t, c)
			owner, _ := leaveIdle(t, c)
			old := marksOf(c).read(t)
			held := owner.Hold(hot)
			must(t, marksOf(c).overwrite(old))
			second := rival.Hold(testproc.Ask{Key: "k"})
			wantAbove(t, second.Granted(), held.Granted())
			wantError(t, learn(held), lockdir.ErrLost)
			wantError(t, held.Release(), lockdir.ErrLost)
			must(t, second.Release())
			wantHealed(t, owner, rival)
		})
	}
}

// The copy takes back the rival's ring, so the bell says that nobody has come.
func TestAnOldCopyOverTheMarksFileLetsNoIdleFilePassAHolder(t *testing.T) {
	t.Parallel()
	c := testproc.Config{Dir: t.TempDir()}
	owner, _ := leaveIdle(t, c)
	earlier := owner.Hold(hot)
	old := marksOf(c).read(t)
	must(t, earlier.Release())
	rival := testproc.Start(t, c)
	held := rival.Hold(testproc.Ask{Key: "k"})
	must(t, marksOf(c).overwrite(old))
	wantRefused(t, owner)
	must(t, held.Release())
	wantHealed(t, owner, rival)
}

func TestAFullTableOfMarksCostsOnlySpeed(t *testing.T) {
	t.Parallel()
	const marks, word = 2048, 8 // They are the file's last words.
	onDisk(t, func(t *testing.T, c testproc.Config) {
		owner, _ := leaveIdle(t, c)
		content := marksOf(c).read(t)
		must(t, owner.Expire())
		table := content[len(content)-marks*word:]
		var mark uint64
		for w := range slices.Chunk(table, word) {
			mark |= binary.NativeEndian.Uint64(w)
		}
		// It has the same salt, and is no file's.
		copy(table, bytes.Repeat(binary.NativeEndian.AppendUint64(nil, mark^2), marks))
		must(t, marksOf(c).overwrite(content))

		owner.LeaveIdle(hot)
		wantEntries(t, filepath.Join(c.Dir, "keys", "k"))
		locks := open(t, c.Dir, c.Options()...)
		held := owner.Hold(hot)
		wantBusy(t, locks, "k")
		waiting := queue(t, locks, "k")
		must(t, held.Release())
		wantAbove(t, waiting.granted().Token(), held.Granted())
		wantRefused(t, owner)
	})
}
