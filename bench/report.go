//go:build linux

package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// markdown returns the report: for each place, the rows beside peers and then
// the rows of growth.
func markdown(c config, selected []experiment, all results) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s. Each figure is a median (rounds: %d, scale: %g).\n", hardware(), c.rounds, c.scale)
	fmt.Fprintf(&b, "The targets are set for a disk. Those for growth allow %s%% for noise.\n", number(100*(slack-1)))
	for _, p := range c.places {
		var compared, grown [][]string
		for _, e := range selected {
			for _, r := range e.rows {
				switch l := (line{e, r, p, all}); {
				case !e.runsOn(p, c):
				case r.growth == 0:
					compared = append(compared, l.comparison())
				default:
					grown = append(grown, l.growths())
				}
			}
		}
		table(&b, "Beside the peers, on "+p.String(), compared, "Work", "lockdir", "Peer", "Peer's", "Ratio", "Target", "Met")
		table(&b, "At ten times the size, on "+p.String(), grown, "Work", "N", "At N", "At 10 N", "Growth", "Target", "Met", "Peer at N, and at 10 N")
	}
	return b.String()
}

func table(b *strings.Builder, heading string, rows [][]string, columns ...string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(b, "\n### %s\n\n| %s |\n|%s\n", heading, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	for _, cells := range rows {
		fmt.Fprintf(b, "| %s |\n", strings.Join(cells, " | "))
	}
}

// line is a row with its results in one place.
type line struct {
	experiment
	row
	place place
	all   results
}

func (l line) figure(c *contender, n int) float64 {
	return l.all.figure(l.cell(l.place, c, n), l.metric)
}

func (l line) bestPeer() *contender {
	best := l.peers[0]
	for _, peer := range l.peers {
		if l.metric.better(l.figure(peer, l.n), l.figure(best, l.n)) {
			best = peer
		}
	}
	return best
}

func (l line) comparison() []string {
	ours := l.figure(l.subject(), l.n)
	judged, format := ours, l.metric.format
	var peer, theirs, ratio, target, met string
	if len(l.peers) > 0 {
		best := l.bestPeer()
		if peer = best.name; len(l.peers) > 1 {
			peer = "the best: " + peer
		}
		theirs = format(l.figure(best, l.n))
		judged, format = ours/l.figure(best, l.n), l.metric.formatRatio
		ratio = format(judged)
	}
	if l.target != nil {
		bound := "at most "
		if l.metric == rate || len(l.peers) > 0 && *l.target < 1 {
			bound = "at least " // so many per cent, or so many times less
		}
		target, met = bound+format(*l.target), verdict(!l.metric.better(*l.target, judged))
	}
	return []string{l.title(l.row), l.metric.format(ours), peer, theirs, ratio, target, met}
}

func (l line) growths() []string {
	format := l.metric.format
	small, large := l.figure(l.subject(), l.n), l.figure(l.subject(), 10*l.n)
	var peer string
	if len(l.peers) > 0 {
		best := l.bestPeer()
		peer = fmt.Sprintf("%s: %s, %s", best.name, format(l.figure(best, l.n)), format(l.figure(best, 10*l.n)))
	}
	return []string{
		l.title(l.row), number(float64(l.n)), format(small), format(large), number(large/small) + "×",
		"at most " + number(l.growth*slack) + "×", verdict(large/small <= l.growth*slack), peer,
	}
}

func verdict(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}

func (m metric) format(x float64) string {
	switch m {
	case elapsed, p99Wait, longestWait:
		return withUnit(x, 1000, "ns", "µs", "ms", "s")
	case heap:
		return withUnit(x, 1024, "B", "KiB", "MiB")
	case cpuShare:
		return number(100*x) + "%"
	}
	return number(x)
}

// formatRatio words lockdir's figure divided by a peer's.
func (m metric) formatRatio(x float64) string {
	switch {
	case m == rate:
		return number(100*x) + "%"
	case x == 0:
		return "none"
	case x < 1:
		return number(1/x) + "× less"
	}
	return number(x) + "× as much"
}

func withUnit(x, step float64, units ...string) string {
	for len(units) > 1 && x >= step {
		x, units = x/step, units[1:]
	}
	return number(x) + " " + units[0]
}

// number rounds to three significant digits, and groups the thousands.
func number(x float64) string {
	rounded := must(strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64))
	s := strconv.FormatFloat(rounded, 'f', -1, 64)
	for i := len(s) - 3; rounded >= 1000 && !math.IsInf(x, 0) && i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}
