// Package progress tells of a long wait in lines of text, for the command and for the
// option Announce.
package progress

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lockdir/lockdir/store"
)

// Interval is how long a wait stays silent, and the time between two looks at it.
const Interval = time.Second

// Standing is where a request waits.
type Standing struct {
	Key     string
	Place   int // 1 is next
	Holders []store.Party
	Crowd   int // how many parties the look had to read

	// File describes the locked file that is in the way once the keys are held.
	// Place and Holders mean nothing then.
	File string
}

// Wait is the story of one wait. It is not safe for concurrent use.
type Wait struct {
	Keys  []string
	Began time.Time

	seen     *Standing
	nextLook time.Time
	told     *Standing // what the last line said
}

// Look returns the result of look, or its last one if it is too soon for another. That
// is nil if the request was in no queue.
func (w *Wait) Look(look func() *Standing) *Standing {
	if time.Now().Before(w.nextLook) {
		return w.seen
	}
	w.seen = look()
	if w.seen != nil {
		// Each of n waiters reads n records. In a long queue, all of them together
		// should still take a small part of a core.
		n := time.Duration(w.seen.Crowd)
		w.nextLook = time.Now().Add(min(n*n*200*time.Microsecond, time.Minute))
	}
	return w.seen
}

// Change returns the line that tells of now, or "" if the last line still holds.
func (w *Wait) Change(now *Standing) string {
	if now == nil || (w.told != nil && w.told.same(now)) {
		return ""
	}
	w.told = now
	line := fmt.Sprintf("lockdir: waiting %s for %s", Age(w.Began), Brief(now.Key))
	if now.File != "" {
		return line + ": " + now.File + "\n"
	}
	line += fmt.Sprintf(", place %d in the queue", now.Place)
	if len(now.Holders) > 0 {
		line += ": " + store.Status{Holders: now.Holders}.String()
	}
	return line + "\n"
}

func (s *Standing) same(other *Standing) bool {
	return s.Key == other.Key && s.Place == other.Place && s.File == other.File && slices.Equal(s.Holders, other.Holders)
}

// Granted returns the line that ends the story, or "" if there was no line before it.
func (w *Wait) Granted() string {
	if w.told == nil {
		return ""
	}
	return fmt.Sprintf("lockdir: got %s after %s\n", Names(w.Keys), Age(w.Began))
}

// Names names the first of keys, and counts the rest.
func Names(keys []string) string {
	if len(keys) == 1 {
		return Brief(keys[0])
	}
	return fmt.Sprintf("%s and %d more", Brief(keys[0]), len(keys)-1)
}

// Brief quotes the start of a key, for a message.
func Brief(key string) string {
	const most, more = 60, "..."
	quoted := []rune(strconv.Quote(key))
	if len(quoted) <= most {
		return string(quoted)
	}
	return string(quoted[:most-len(more)]) + more
}

// Age says how long ago t was, in whole seconds.
func Age(t time.Time) string { return max(time.Since(t), 0).Truncate(time.Second).String() }
