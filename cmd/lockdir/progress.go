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
	"github.com/lockdir/lockdir/internal/progress"
)

// waitReport tells of a long wait on stderr: in one line that it rewrites if that is
// a terminal, and otherwise in a line for each change.
type waitReport struct {
	locks *lockdir.Locker
	wait  progress.Wait
	drawn int // columns of the live line
}

func newWaitReport(locks *lockdir.Locker, keys []string) *waitReport {
	return &waitReport{locks: locks, wait: progress.Wait{Keys: keys, Began: time.Now()}}
}

// margin is the columns that the live line leaves free, so that it does not wrap
// even with the terminal's echo of Ctrl-C after it.
const margin = 4

// liveLine is the line for a terminal. The key and the label give way to the numbers.
func liveLine(s *progress.Standing, began time.Time, columns int) string {
	line := fmt.Sprintf("%s#%d for %s (%s)", prefix, s.Place, clip(brief(s.Key), max(columns/5, 8)), age(began))
	if len(s.Holders) > 0 {
		first := s.Holders[0]
		line += ", held by "
		facts := fmt.Sprintf(", pid %d, %s", cmp.Or(first.ChildPID, first.PID), age(cmp.Or(first.Granted, first.Since)))
		if others := len(s.Holders) - 1; others > 0 {
			facts += fmt.Sprintf(" +%d", others)
		}
		line += clip(cell(cmp.Or(first.Label, first.Program)), max(columns-uniseg.StringWidth(line+facts), 8)) + facts
	}
	return clip(line, columns)
}

// look finds this process in the queue of one of its keys.
func (p *waitReport) look(ctx context.Context) *progress.Standing {
	for _, key := range p.wait.Keys {
		st, _ := p.locks.Status(ctx, key) // if it matters, the wait itself fails
		ahead := slices.IndexFunc(st.Waiters, func(w lockdir.Party) bool { return w.PID == os.Getpid() && !w.Foreign })
		if ahead >= 0 {
			return &progress.Standing{Key: key, Place: ahead + 1, Holders: st.Holders, Crowd: len(st.Waiters) + len(st.Holders)}
		}
	}
	return nil
}

func (p *waitReport) update(ctx context.Context) {
	now := p.wait.Look(func() *progress.Standing { return p.look(ctx) })
	if now == nil {
		return
	}
	if columns, live := liveColumns(os.Stderr); live {
		line := liveLine(now, p.wait.Began, columns-margin)
		say("\r%s", pad(line, min(p.drawn, columns-margin)))
		p.drawn = uniseg.StringWidth(line)
		return
	}
	p.drawn = 0 // sent to the background: the shell has written over it
	if line := p.wait.Change(now); line != "" {
		say("%s", line)
	}
}

// finish wipes the live line, or tells a log how the wait ended.
func (p *waitReport) finish(granted bool) {
	if p.drawn > 0 {
		// Two more columns for the terminal's echo of Ctrl-C.
		if columns, live := liveColumns(os.Stderr); live {
			say("\r%s\r", strings.Repeat(" ", min(p.drawn+2, columns-1)))
		}
	} else if line := p.wait.Granted(); granted && line != "" {
		say("%s", line)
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
