package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/lockdir/lockdir"
)

// widest is how wide a cell may make its column. A longer one is still shown
// whole, and pushes only its own row out of line.
const widest = 100

// table returns a heading, and a row for each holder, waiter and free key.
func (s snapshot) table() string {
	rows := [][]string{{"KEY", "STATE", "MODE", "PID", "PROGRAM", "AGE", "LABEL"}}
	for _, k := range s {
		if k.Idle() {
			rows = append(rows, []string{cell(k.key), "free"})
		}
		for _, p := range k.Holders {
			rows = append(rows, row(k.key, "held", p))
		}
		for i, p := range k.Waiters {
			rows = append(rows, row(k.key, "waiting #"+strconv.Itoa(i+1), p))
		}
	}
	return align(rows)
}

func row(key, state string, p lockdir.Party) []string {
	pid := strconv.Itoa(p.PID)
	switch {
	case p.PID == 0:
		pid = "?"
	case p.ChildPID != 0:
		state, pid = "held by child", pid+" (exited; child "+strconv.Itoa(p.ChildPID)+")"
	case p.Orphaned:
		state, pid = "held by child", pid+" (exited)"
	case p.Foreign:
		pid += " (other namespace)"
	}
	return []string{cell(key), state, p.Mode.String(), pid, cell(p.Program), age(cmp.Or(p.Granted, p.Since)), cell(p.Label)}
}

// align sets rows out in columns. It counts what a terminal shows, where
// text/tabwriter would count a wide character as one.
func align(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, cells := range rows {
		for i, text := range cells {
			if width := uniseg.StringWidth(text); width <= widest {
				widths[i] = max(widths[i], width)
			}
		}
	}
	var b strings.Builder
	for _, cells := range rows {
		last := len(cells) - 1
		for i, text := range cells[:last] {
			b.WriteString(pad(text, widths[i]) + "  ")
		}
		b.WriteString(cells[last] + "\n")
	}
	return b.String()
}

// fit cuts a table to a screen, and says how many rows it left out. The last line of
// the screen is the cursor's.
func fit(table string, columns, height int) string {
	rows := slices.Collect(strings.Lines(table))
	used, kept := 0, 0
	for i, row := range rows {
		used += (uniseg.StringWidth(row) + columns - 1) / columns // a long row wraps
		if used < height-1 {
			kept = i + 1
		}
	}
	if used < height {
		return table
	}
	return strings.Join(rows[:kept], "") + "... " + strconv.Itoa(len(rows)-kept) + " more\n"
}
