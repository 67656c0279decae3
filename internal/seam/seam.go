// Package seam lets tests step in at every file operation of the library, to
// fail it, to stop the process there, or to run a rival first. With no hooks
// installed, which is always so outside tests, it costs one load and a branch.
package seam

import (
	"path/filepath"
	"sync/atomic"
	"time"
)

// Op names a kind of operation.
type Op string

// The operations. Their values appear in error messages.
const (
	Open   Op = "open"
	Create Op = "create"
	Read   Op = "read"
	Write  Op = "write"
	Chmod  Op = "chmod"
	Sync   Op = "sync"
	Link   Op = "link"
	Rename Op = "rename"
	Remove Op = "remove"
	Mkdir  Op = "mkdir"
	Rmdir  Op = "rmdir"
	List   Op = "list"
	Stat   Op = "stat"
	Lock   Op = "lock"
	Map    Op = "map"
	Watch  Op = "watch"
	Draw   Op = "draw" // a change to the mapped fence file

	// These are on the mapped marks file. Their path is that of the lock file, or of
	// the key's directory, which the word stands for.
	Mark   Op = "mark"
	Unmark Op = "unmark"
	Finish Op = "finish"
	Ring   Op = "ring"
	Want   Op = "want"
	Peek   Op = "peek" // reading any word
)

// Hooks are a test's ways in. Any of them may be nil.
type Hooks struct {
	// Before runs before each operation. If it returns an error, the operation
	// is not made and fails with that error.
	Before func(op Op, path string) error

	// Listed replaces the result of a listing, so that a test can make it
	// non-atomic.
	Listed func(dir string, names []string) []string

	// Watch replaces fsnotify, so that a test decides which events arrive.
	Watch func(path string, wake chan<- struct{}) (stop func())

	// Expire replaces the timer that ends the time of a hot key's lock file. While it is
	// set, no listing grows old either, and a key stays hot.
	Expire func(expire func())

	// Sleep runs when a waiter has armed its events, and is about to sleep.
	Sleep func()

	// Await replaces a sleep on a word of the marks file, which lasts until woken
	// reports true or for limit. The path is that of the holder's lock file.
	Await func(path string, woken func() bool, limit time.Duration)

	// Woken runs when a goroutine that waited for another of its process goes on. It holds
	// no mutex.
	Woken func()

	// Marked runs when the lock file at path has been marked idle.
	Marked func(path string)

	// Drew runs when a token has been drawn for the lock file at path.
	Drew func(path string, token uint64)

	// Salt replaces the salt of a marks file, so that the same words collide in each run.
	Salt func(salt string) string

	// Hashed replaces the name by which a lock file chooses its words, for the same reason.
	Hashed func(name string) string
}

var installed atomic.Pointer[Hooks]

// Install sets the hooks of the whole process until restore is called.
func Install(h Hooks) (restore func()) {
	old := installed.Swap(&h)
	return func() { installed.Store(old) }
}

// Before announces an operation on dir/name. Either part may be empty.
func Before(op Op, dir, name string) error {
	if h := installed.Load(); h != nil && h.Before != nil {
		return h.Before(op, filepath.Join(dir, name))
	}
	return nil
}

// Listed returns the names that a listing of dir should report.
func Listed(dir string, names []string) []string {
	if h := installed.Load(); h != nil && h.Listed != nil {
		return h.Listed(dir, names)
	}
	return names
}

// Watched hands a watch to the test. It returns nil if no test wants it.
func Watched(path string, wake chan<- struct{}) (stop func()) {
	if h := installed.Load(); h != nil && h.Watch != nil {
		return h.Watch(path, wake)
	}
	return nil
}

// Sleep announces that a waiter is about to sleep.
func Sleep() {
	if h := installed.Load(); h != nil && h.Sleep != nil {
		h.Sleep()
	}
}

// Awaiter returns the test's Await, or nil.
func Awaiter() func(path string, woken func() bool, limit time.Duration) {
	if h := installed.Load(); h != nil {
		return h.Await
	}
	return nil
}

// Woken announces that a goroutine has been woken by another.
func Woken() {
	if h := installed.Load(); h != nil && h.Woken != nil {
		h.Woken()
	}
}

// Marked announces that the lock file dir/name is idle.
func Marked(dir, name string) {
	if h := installed.Load(); h != nil && h.Marked != nil {
		h.Marked(filepath.Join(dir, name))
	}
}

// Drew announces a token.
func Drew(path string, token uint64) {
	if h := installed.Load(); h != nil && h.Drew != nil {
		h.Drew(path, token)
	}
}

// Salt returns the salt that a marks file should have.
func Salt(salt string) string {
	if h := installed.Load(); h != nil && h.Salt != nil {
		return h.Salt(salt)
	}
	return salt
}

// Hashed returns the name by which a lock file should choose its words.
func Hashed(name string) string {
	if h := installed.Load(); h != nil && h.Hashed != nil {
		return h.Hashed(name)
	}
	return name
}

// Installed reports whether a test has hooks, and so may need the same order in each run.
func Installed() bool { return installed.Load() != nil }
