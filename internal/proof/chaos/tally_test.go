//go:build unix

package chaos

import (
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/lockdir/lockdir/internal/seam"
)

// Two workers have trouble with the marks file.
const (
	faultyWorker = processes - 2 // now and then its mapping faults
	deafWorker   = processes - 1 // it may not open the file, and so knows no mark or bell
)

// tally follows a worker's lock files through the seam, and counts on the board how often
// they take the fast ways.
type tally struct {
	*board
	worker int

	mu       sync.Mutex
	files    map[string]*trail // by path
	listings int
}

// trail is what has happened to one lock file.
type trail struct {
	linked, idle, prepared bool
	claiming               bool // its mark has been cleared, and it has yet to be checked
	listings               int  // the worker's count of them when that began
}

func (t *tally) before(op seam.Op, path string) error {
	switch op {
	case seam.Open:
		if t.worker == deafWorker && filepath.Base(path) == "marks" {
			t.turnedAway.Add(1)
			return fs.ErrPermission
		}
	case seam.Mark, seam.Unmark, seam.Finish, seam.Ring, seam.Want, seam.Peek:
		if t.worker == faultyWorker && rand.IntN(500) == 0 {
			return syscall.EFAULT
		}
	}
	if op == seam.List || filepath.Ext(path) == ".lock" {
		t.follow(op, path)
	}
	return nil
}

func (t *tally) follow(op seam.Op, path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files[path] == nil && (op == seam.Link || op == seam.Mark) {
		t.files[path] = &trail{}
	}
	switch f := t.files[path]; {
	case op == seam.List:
		t.listings++
	case f == nil:
	case op == seam.Remove:
		delete(t.files, path)
	case op == seam.Link:
		f.linked, f.prepared = true, f.idle
	case op == seam.Mark:
		f.idle, f.prepared = true, false
	case op == seam.Unmark && f.linked:
		if f.prepared {
			t.stoodBy.Add(1)
		} else {
			t.resumed.Add(1)
		}
		f.idle, f.claiming, f.listings = false, true, t.listings
	case op == seam.Stat && f.claiming:
		f.claiming = false
		if f.listings == t.listings {
			t.unlisted.Add(1)
		}
	}
}
