//go:build unix

package interleave

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/lockdir/lockdir/internal/seam"
)

func (w *world) marksPath() string { return filepath.Join(w.dir, "marks") }

func onMapping(op seam.Op) bool {
	return slices.Contains([]seam.Op{seam.Mark, seam.Unmark, seam.Finish, seam.Ring, seam.Want, seam.Peek}, op)
}

// forbidden keeps an ignorant contender out of the marks file. It allows c to be nil.
func (w *world) forbidden(c *contender, op seam.Op, path string) error {
	if c != nil && c.ignorant && op == seam.Open && path == w.marksPath() {
		return fs.ErrPermission
	}
	return nil
}

// salt numbers the salts, as the real ones differ from run to run.
func (w *world) salt(actual string) string {
	w.salts.Lock()
	defer w.salts.Unlock()
	if !slices.Contains(w.salts.seen, actual) {
		w.salts.seen = append(w.salts.seen, actual)
	}
	return fmt.Sprint(slices.Index(w.salts.seen, actual))
}

// keepMarksFile keeps the file system from giving that file's number to a later one, which
// it would do in some runs of a seed and not in others.
func (w *world) keepMarksFile() {
	f, err := os.Open(w.marksPath())
	w.must(err)
	w.t.Cleanup(func() { w.must(f.Close()) })
}

// spoilMarksFile puts a copy in its place, or cuts it short so that its mappings fault.
func (w *world) spoilMarksFile() {
	content, err := os.ReadFile(w.marksPath())
	if err != nil {
		return // Nobody has made it yet.
	}
	if oneIn(w.random, 4) {
		w.log("--", "the marks file is emptied")
		w.counts["emptied marks file"]++
		w.must(os.Truncate(w.marksPath(), 0))
		return
	}
	w.log("--", "the marks file is replaced by a copy")
	w.counts["copied marks file"]++
	w.must(os.WriteFile(w.marksPath()+".copy", content, 0o600))
	w.must(os.Rename(w.marksPath()+".copy", w.marksPath()))
	w.keepMarksFile()
}

func (w *world) timesSpoiled() int {
	return w.counts["copied marks file"] + w.counts["emptied marks file"]
}

// knowsMarks reports whether c can be expected to have used every word as the others did.
func (w *world) knowsMarks(c *contender) bool {
	return !c.ignorant && w.timesSpoiled()+w.counts["fault"] == 0
}

func (w *world) isIdle(f *file) bool { return w.markedAt[f.lockPath] != 0 }

// claims reports whether f is a lock file that counts.
func (w *world) claims(f *file) bool {
	return f != nil && f.kind == "lock" && !w.isIdle(f) && !w.finished[f.lockPath]
}

// observeWord takes in what t's operation has changed in the marks file. A mark may find its
// word taken, and so has a hook of its own.
func (w *world) observeWord(t *thread, p *pause) {
	switch {
	case p.fault != nil:
	case p.op == seam.Unmark:
		if f := w.files[p.path]; f != nil && w.isIdle(f) {
			w.counts["reused lock file"]++
		}
		delete(w.markedAt, p.path)
		w.noteRivals()
	case p.op == seam.Finish:
		w.finished[p.path] = true
	case p.op == seam.Want && t.posted != nil:
		t.posted.wantedAt, t.posted = w.steps, nil
	}
}

// await stands in for the futex.
func (w *world) await(path string, woken func() bool, limit time.Duration) {
	deadline := time.Now().Add(limit)
	alarm := time.AfterFunc(limit, func() { w.send(func() {}) })
	defer alarm.Stop()
	w.pause(w.caller(), &pause{
		what: "has stood by for", path: path, standsBy: true,
		ready: func() bool { return woken() || !time.Now().Before(deadline) },
		do: func() {
			if woken() {
				w.counts["direct wake-up"]++
			}
		},
	})
}

// checkSleepers runs when nobody can move. It finds the lost wake-ups that would be over
// too soon for standStill, as standing by and idle files last only some milliseconds.
func (w *world) checkSleepers() {
	for t := range w.threads {
		if p := t.paused; p != nil && p.standsBy {
			w.checkStandingBy(t, p.path)
		}
		if len(t.watches) > 0 && !t.ignorant {
			w.checkWatching(t, t.watches[0].path)
		}
	}
}

func (w *world) checkStandingBy(t *thread, lockPath string) {
	if w.claims(w.files[lockPath]) || w.counts["ignorant break"] > 0 {
		return
	}
	for _, its := range w.find("ticket", func(f *file) bool { return f.lockPath == lockPath }) {
		behind := func(f *file) bool { return f.by == t.contender && f.key == its.key && f.path > its.path }
		if w.find("ticket", behind) != nil {
			return
		}
	}
	w.fail("wake-up: %s stands by for %s, which is out of its way", t.name, filepath.Base(lockPath))
}

func (w *world) checkWatching(t *thread, path string) {
	here := func(f *file) bool { return filepath.Dir(f.path) == path }
	locks := w.find("lock", here)
	misled := w.find("ticket", func(f *file) bool { return here(f) && f.by.ignorant })
	if locks != nil && misled == nil && !slices.ContainsFunc(locks, w.claims) && w.counts["ignorant break"] == 0 {
		w.fail("wake-up: %s sleeps behind an idle lock file", t.name)
	}
}
