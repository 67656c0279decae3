package main

import (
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
	line := fmt.Sprintf("%swaiting %s for %s, place %d in the queue", prefix, age(p.began), brief(now.key), now.place)
	if len(now.holders) > 0 {
		line += ": " + lockdir.Status{Holders: now.holders}.String()
	}
	if columns, live := liveColumns(os.Stderr); live {
		line = clip(line, columns-1) // the last column would wrap on some terminals
		fmt.Fprint(os.Stderr, "\r"+pad(line, min(p.drawn, columns-1)))
		p.drawn = uniseg.StringWidth(line)
		return
	}
	p.drawn = 0 // sent to the background: the shell has written over it
	if was := p.logged; was == nil || was.key != now.key || was.place != now.place || !slices.Equal(was.holders, now.holders) {
		fmt.Fprintln(os.Stderr, line)
		p.logged = now
	}
}

// finish wipes the live line, or tells a log how the wait ended.
func (p *progress) finish(granted bool, keys string) {
	if p.drawn > 0 {
		// Two more columns for the terminal's echo of Ctrl-C.
		if columns, live := liveColumns(os.Stderr); live {
			fmt.Fprint(os.Stderr, "\r"+strings.Repeat(" ", min(p.drawn+2, columns-1))+"\r")
		}
	} else if granted && p.logged != nil {
		fmt.Fprintf(os.Stderr, "%sgot %s after %s\n", prefix, keys, age(p.began))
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
