//go:build unix

package interleave

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/wake"
)

// file is an entry that a contender made during the run.
type file struct {
	by              *contender
	key, mode, kind string // of a lock file or a ticket
	since           int    // a step
	gone            bool
}

type watch struct {
	path string
	wake chan<- struct{}
	due  bool
}

// listing is one that has begun and not yet ended.
type listing struct {
	dir     string
	changed map[string]bool
}

// goroutine returns the caller's number, which is all that tells a hook who called.
func goroutine() string {
	var buf [32]byte
	return strings.Fields(string(buf[:runtime.Stack(buf[:], false)]))[1]
}

func (w *world) caller() *contender {
	found, _ := w.goroutines.Load(goroutine())
	c, _ := found.(*contender)
	return c
}

func (w *world) hooks() seam.Hooks {
	scheduler := goroutine()
	return seam.Hooks{
		Before: func(op seam.Op, path string) error {
			// Nobody can see these happen, so a pause before them adds no schedule.
			if op == seam.Read || op == seam.Map || op == seam.Sync {
				return nil
			}
			if c := w.caller(); c != nil || goroutine() != scheduler {
				w.pause(&pause{by: c, op: op, path: path})
			}
			return nil
		},
		Listed: w.listed,
		Watch: func(path string, wake chan<- struct{}) (stop func()) {
			c, armed := w.caller(), &watch{path: path, wake: wake}
			w.send(func() { c.watches = append(c.watches, armed) })
			return func() {
				w.send(func() { c.watches = slices.DeleteFunc(c.watches, func(x *watch) bool { return x == armed }) })
			}
		},
	}
}

// listed lets others run during a listing. An entry that they add or remove
// meanwhile may or may not be reported, which is all that readdir promises.
func (w *world) listed(dir string, names []string) []string {
	if c := w.caller(); c != nil {
		w.send(func() { c.listing = &listing{dir, map[string]bool{}} })
		c.step("ends the listing", func() {
			for _, name := range slices.Sorted(maps.Keys(c.listing.changed)) {
				w.counts["torn listing"]++
				names = slices.DeleteFunc(names, func(other string) bool { return other == name })
				if oneIn(w.random, 2) {
					names = append(names, name)
				}
			}
			c.listing = nil
		})
	}
	slices.Sort(names) // the file system's own order differs from run to run
	return names
}

// delivery returns the move that brings a sleeper its event, or nil. An event is
// held back until it sleeps, or its select could have two cases to choose from.
func (w *world) delivery(c *contender) func() {
	i := slices.IndexFunc(c.watches, func(x *watch) bool { return x.due })
	if i < 0 {
		return nil
	}
	return func() {
		c.watches[i].due = false
		if w.plan.Drops && oneIn(w.random, 2) {
			w.log(c, "misses an event")
			w.counts["dropped event"]++
			return
		}
		w.log(c, "gets an event")
		wake.Send(c.watches[i].wake)
	}
}

// observe finds out what c's operation has changed.
func (w *world) observe(c *contender, p *pause) {
	if p.op == seam.Draw {
		c.heldAtDraw = w.find("lock", func(f *file) bool { return f.by == c })
	}
	adds := p.op == seam.Create || p.op == seam.Link || p.op == seam.Mkdir || p.op == seam.Rename
	if !adds && p.op != seam.Remove && p.op != seam.Rmdir || p.path == w.dir {
		return
	}
	_, err := os.Lstat(p.path)
	dir, name := filepath.Dir(p.path), filepath.Base(p.path)
	switch f := w.files[p.path]; {
	case adds && err == nil && f == nil:
		f = &file{by: c, key: filepath.Base(dir), since: w.steps}
		if parts := strings.Split(name, "."); len(parts) > 3 {
			f.mode, f.kind = parts[len(parts)-2], parts[len(parts)-1]
		}
		if w.files[p.path] = f; p.op == seam.Link && f.key == "owners" {
			c.owner = name
		}
		w.noteRivals()
	case !adds && err != nil:
		if f != nil {
			delete(w.files, p.path)
			f.gone = true
			w.removed(c, f)
		} else if p.op == seam.Remove {
			return // it was gone already
		}
	default:
		return
	}
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // waiters compare it with the run's clock
	for _, other := range w.contenders {
		if l := other.listing; l != nil && l.dir == dir {
			l.changed[name] = true
		} else if l != nil && l.dir == p.path {
			l.dir = "" // a new directory of that name is not the one being listed
		}
		for _, x := range other.watches {
			x.due = x.due || x.path == dir || x.path == p.path
		}
	}
}

// find returns the lock files or tickets for which match is true.
func (w *world) find(kind string, match func(*file) bool) (found []*file) {
	for _, f := range w.files {
		if f.kind == kind && match(f) {
			found = append(found, f)
		}
	}
	return found
}

// claiming reports whether c has a lock file, and no answer yet.
func (w *world) claiming(c *contender) bool {
	return len(c.asking) > 0 && w.find("lock", func(f *file) bool { return f.by == c }) != nil
}

// adoptRecord gives c the owner record that is nobody's yet.
func (w *world) adoptRecord(c *contender) {
	records, err := filepath.Glob(filepath.Join(w.dir, "owners", "*"))
	w.must(err)
	for _, path := range records {
		if w.files[path] == nil {
			c.owner, w.files[path] = filepath.Base(path), &file{by: c}
		}
	}
}

// auditor returns whose audit is about to touch path. An audit begins with a lock
// file of its own, and nobody else runs until it has ended.
func (w *world) auditor(path string) *contender {
	for _, c := range w.contenders {
		if c.owner != "" && strings.Contains(path, c.owner) && strings.HasSuffix(path, ".lock") && !w.auditing {
			return c
		}
	}
	return w.last
}

// kill stops c for good, and drops its kernel lock as the system would. Its record
// names this process, and for such a record the kernel lock alone decides.
func (w *world) kill(c *contender) {
	c.dead = true
	var record, open unix.Stat_t
	if c.owner == "" || unix.Stat(filepath.Join(w.dir, "owners", c.owner), &record) != nil {
		return
	}
	const moreThanARunOpens = 256
	for fd := range moreThanARunOpens {
		if unix.Fstat(fd, &open) == nil && open.Dev == record.Dev && open.Ino == record.Ino {
			w.must(unix.Flock(fd, unix.LOCK_UN))
		}
	}
}

var arrivals = regexp.MustCompile(`\d{19}`)

// describe gives a pause in words that are the same in every run of a seed.
func (w *world) describe(p *pause) string {
	if p.op == "" {
		return p.what
	}
	path := strings.TrimPrefix(p.path, w.dir)
	for _, c := range w.contenders {
		if c.owner != "" {
			path = strings.Replace(path, c.owner, c.name, 1)
		}
	}
	return "  " + string(p.op) + " " + arrivals.ReplaceAllStringFunc(path, func(digits string) string {
		n, _ := strconv.ParseInt(digits, 10, 64)
		return strconv.FormatInt(n-w.start.UnixNano(), 10)
	})
}
