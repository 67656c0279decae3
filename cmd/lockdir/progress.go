package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/lockdir/lockdir"
)

// progress tells of a long wait on stderr: in one line that it rewrites if that is
// a terminal, and otherwise in a line for each change.
type progress struct {
	locks *lockdir.Locker
	keys  []string
	began time.Time

	seen     *standing // nil if this process was in no queue
	nextLook time.Time

	logged *standing // what the last plain line said
	drawn  int       // columns of the live line
}

// standing is where this process waits.
type standing struct {
	key     string
	place   int // 1 is next
	holders []lockdir.Party
}

// margin is the columns that the live line leaves free, so that it does not wrap
// even with the terminal's echo of Ctrl-C after it.
const margin = 4

// short is the live line. The key and the label give way to the numbers.
func (s *standing) short(began time.Time, columns int) string {
	line := fmt.Sprintf("%s#%d for %s (%s)", prefix, s.place, clip(brief(s.key), max(columns/5, 8)), age(began))
	if len(s.holders) > 0 {
		first := s.holders[0]
		line += ", held by "
		facts := fmt.Sprintf(", pid %d, %s", cmp.Or(first.ChildPID, first.PID), age(first.Since))
		if others := len(s.holders) - 1; others > 0 {
			facts += fmt.Sprintf(" +%d", others)
		}
		line += clip(cell(cmp.Or(first.Label, first.Program)), max(columns-uniseg.StringWidth(line+facts), 8)) + facts
	}
	return clip(line, columns)
}

// look finds this process in the queue of one of its keys.
func (p *progress) look(ctx context.Context) *standing {
	for _, key := range p.keys {
		st, _ := p.locks.Status(ctx, key) // if it matters, the wait itself fails
		ahead := slices.IndexFunc(st.Waiters, func(w lockdir.Party) bool { return w.PID == os.Getpid() && !w.Foreign })
		if ahead >= 0 {
			// Each of n waiters reads n records. In a long queue, all of them
			// together should still take a small part of a core.
			n := time.Duration(len(st.Waiters) + len(st.Holders))
			p.nextLook = time.Now().Add(min(n*n*200*time.Microsecond, time.Minute))
			return &standing{key, ahead + 1, st.Holders}
		}
	}
	return nil
}

func (p *progress) update(ctx context.Context) {
	if time.Now().After(p.nextLook) {
		p.seen = p.look(ctx)
	}
	now := p.seen
	if now == nil {
		return
	}
	if columns, live := liveColumns(os.Stderr); live {
		line := now.short(p.began, columns-margin)
		say("\r%s", pad(line, min(p.drawn, columns-margin)))
		p.drawn = uniseg.StringWidth(line)
		return
	}
	p.drawn = 0 // sent to the background: the shell has written over it
	if was := p.logged; was == nil || was.key != now.key || was.place != now.place || !slices.Equal(was.holders, now.holders) {
		line := fmt.Sprintf("%swaiting %s for %s, place %d in the queue", prefix, age(p.began), brief(now.key), now.place)
		if len(now.holders) > 0 {
			line += ": " + lockdir.Status{Holders: now.holders}.String()
		}
		say("%s\n", line)
		p.logged = now
	}
}

// finish wipes the live line, or tells a log how the wait ended.
func (p *progress) finish(granted bool, keys string) {
	if p.drawn > 0 {
		// Two more columns for the terminal's echo of Ctrl-C.
		if columns, live := liveColumns(os.Stderr); live {
			say("\r%s\r", strings.Repeat(" ", min(p.drawn+2, columns-1)))
		}
	} else if granted && p.logged != nil {
		say("%sgot %s after %s\n", prefix, keys, age(p.began))
	}
}

// liveColumns returns the width of f, if that is a terminal on which this process
// may rewrite lines.
func liveColumns(f *os.File) (columns int, live bool) {
	columns, _, err := term.GetSize(int(f.Fd()))
	if columns == 0 {
		columns = 80 // nobody has set its size
	}
	return columns, err == nil && os.Getenv("TERM") != "dumb" && canRedraw(f)
}
