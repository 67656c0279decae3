//go:build unix

package interleave

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/internal/wake"
)

// file is an entry that a contender made during the run.
type file struct {
	by              *contender
	path            string
	key, mode, kind string // of a lock file or a ticket
	lockPath        string // of its request's lock file
	madeAt          time.Time
	wantedAt        int // the step at which a ticket's owner added to the wants, or zero
	gone            bool
}

func (w *world) newFile(by *contender, path string) *file {
	dir, name := filepath.Split(path)
	f := &file{by: by, path: path, key: filepath.Base(dir), madeAt: time.Now()}
	if parts := strings.Split(name, "."); len(parts) > 3 {
		parts = parts[len(parts)-4:] // A ticket's place comes before these.
		f.mode, f.kind = parts[2], parts[3]
		f.lockPath = dir + strings.Join(parts[:3], ".") + ".lock"
	}
	return f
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

func (w *world) hooks() seam.Hooks {
	return seam.Hooks{
		Before: w.before,
		Listed: w.listed,
		Await:  w.await,
		Salt:   w.salt,
		Hashed: w.sinceStart,
		Marked: func(path string) { w.send(func() { w.markedAt[path] = w.steps }) },
		Drew:   func(path string, token uint64) { w.send(func() { w.drew(path, lockdir.Token(token)) }) },
		Woken: func() {
			if t := w.caller(); t != nil {
				w.pause(t, &pause{what: "  is woken in memory"})
			}
		},
		Watch: func(path string, wake chan<- struct{}) (stop func()) {
			t, armed := w.caller(), &watch{path: path, wake: wake}
			w.send(func() { t.watches = append(t.watches, armed) })
			return func() {
				w.send(func() { t.watches = slices.DeleteFunc(t.watches, func(x *watch) bool { return x == armed }) })
			}
		},
	}
}

func (w *world) before(op seam.Op, path string) error {
	// Nobody can see these happen, so a pause before them adds no schedule.
	if op == seam.Read || op == seam.Map || op == seam.Sync {
		return nil
	}
	if !w.running.Load() {
		return w.forbidden(w.warming, op, path)
	}
	if labels() == nil {
		w.identify(op, path)
	}
	t := w.caller()
	if t == nil {
		return nil
	}
	p := &pause{op: op, path: path}
	if resumed := w.pause(t, p); !resumed {
		return nil
	}
	return cmp.Or(p.fault, w.forbidden(t.contender, op, path))
}

func (w *world) ownerOf(lockPath string) *contender {
	return w.owners[strings.Split(filepath.Base(lockPath), ".")[1]]
}

func (w *world) adoptTimer(t *thread, lockPath string) {
	c := w.ownerOf(lockPath)
	t.contender, t.name = c, c.name+"t"
	c.threads = append(c.threads, t)
	w.counts["timer"]++
}

// listed lets others run during a listing. An entry that they add or remove
// meanwhile may or may not be reported, which is all that readdir promises.
func (w *world) listed(dir string, names []string) []string {
	if t := w.caller(); t != nil {
		w.send(func() { t.listing = &listing{dir, map[string]bool{}} })
		t.step("  ends the listing", func() {
			for _, name := range slices.Sorted(maps.Keys(t.listing.changed)) {
				w.counts["torn listing"]++
				names = slices.DeleteFunc(names, func(other string) bool { return other == name })
				if oneIn(w.random, 2) {
					names = append(names, name)
				}
			}
			t.listing = nil
		})
	}
	slices.Sort(names) // the file system's own order differs from run to run
	return names
}

// delivery returns the move that brings a sleeper its event, or nil. An event is
// held back until it sleeps, or its select could have two cases to choose from.
func (w *world) delivery(t *thread) func() {
	i := slices.IndexFunc(t.watches, func(x *watch) bool { return x.due })
	if i < 0 {
		return nil
	}
	return func() {
		t.watches[i].due = false
		if w.plan.Drops && oneIn(w.random, 2) {
			w.log(t.name, "misses an event")
			w.counts["dropped event"]++
			return
		}
		w.log(t.name, "gets an event")
		wake.Send(t.watches[i].wake)
	}
}

// observe finds out what t's operation has changed in the directory.
func (w *world) observe(t *thread, p *pause) {
	adds := p.op == seam.Create || p.op == seam.Link || p.op == seam.Mkdir || p.op == seam.Rename
	if !adds && p.op != seam.Remove && p.op != seam.Rmdir || p.path == w.dir {
		return
	}
	if p.op == seam.Rename {
		w.observeOldName(t, filepath.Dir(p.path))
	}
	_, err := os.Lstat(p.path)
	switch f := w.files[p.path]; {
	case adds && err == nil && f == nil:
		w.added(t, p)
	case !adds && err != nil && f != nil:
		w.removed(t, f)
		w.forget(f)
	case p.op == seam.Rmdir && err != nil:
		w.changed(p.path)
	}
}

// observeOldName finds the file in dir that a rename has taken away.
func (w *world) observeOldName(t *thread, dir string) {
	for path, f := range w.files {
		if _, err := os.Lstat(path); err != nil && filepath.Dir(path) == dir && filepath.Base(filepath.Dir(dir)) == "keys" {
			w.removed(t, f)
			w.forget(f)
		}
	}
}

func (w *world) added(t *thread, p *pause) {
	f := w.newFile(t.contender, p.path)
	w.files[p.path] = f
	if lock := w.files[f.lockPath]; f.kind == "abandoned" && lock != nil {
		w.removed(t, lock) // It has been renamed.
		w.forget(lock)
	}
	switch {
	case p.op == seam.Link && f.key == "owners":
		w.owners[filepath.Base(p.path)] = t.contender
	case p.path == w.marksPath():
		w.keepMarksFile()
	case f.kind == "ticket":
		t.posted = f
	case f.kind == "lock" && w.isIdle(f):
		w.counts["prepared claim"]++
	}
	w.noteRivals()
	w.changed(p.path)
}

func (w *world) forget(f *file) {
	delete(w.files, f.path)
	f.gone = true
	w.changed(f.path)
}

// changed tells listings and watches that path has come or gone.
func (w *world) changed(path string) {
	dir := filepath.Dir(path)
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // waiters compare it with the run's clock
	for t := range w.threads {
		if l := t.listing; l != nil && l.dir == dir {
			l.changed[filepath.Base(path)] = true
		} else if l != nil && l.dir == path {
			l.dir = "" // a new directory of that name is not the one being listed
		}
		for _, x := range t.watches {
			x.due = x.due || x.path == dir || x.path == path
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
	return slices.ContainsFunc(c.requests, (*request).asking) && w.find("lock", func(f *file) bool { return f.by == c }) != nil
}

// adoptRecord gives c the owner record that is nobody's yet.
func (w *world) adoptRecord(c *contender) {
	records, err := filepath.Glob(filepath.Join(w.dir, "owners", "*"))
	w.must(err)
	for _, path := range records {
		if w.files[path] == nil {
			w.owners[filepath.Base(path)], w.files[path] = c, w.newFile(c, path)
		}
	}
}

// kill stops c for good, and drops its kernel lock as the system would. Its record
// names this process, and for such a record the kernel lock alone decides.
func (w *world) kill(c *contender) {
	c.dead = true
	for name, owner := range w.owners {
		if owner == c {
			w.unlock(filepath.Join(w.dir, "owners", name))
		}
	}
}

func (w *world) unlock(recordPath string) {
	var record, open unix.Stat_t
	if unix.Stat(recordPath, &record) != nil {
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
	if p.path == "" {
		return p.what
	}
	path := strings.TrimPrefix(p.path, w.dir)
	for name, c := range w.owners {
		path = strings.Replace(path, name, c.name, 1)
	}
	return "  " + cmp.Or(p.what, string(p.op)) + " " + w.sinceStart(path)
}

// sinceStart counts the times in a path from the start of the run.
func (w *world) sinceStart(path string) string {
	return arrivals.ReplaceAllStringFunc(path, func(digits string) string {
		n, _ := strconv.ParseInt(digits, 10, 64)
		return strconv.FormatInt(n-w.start.UnixNano(), 10)
	})
}
