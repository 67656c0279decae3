//go:build linux

package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// report is what a run measured.
type report struct {
	config
	selected []experiment
	all      results
	leftOut  string // a sentence about rows that could not be measured, if any
}

var comparisonColumns = []string{"Work", "lockdir", "Peer", "Peer's", "Ratio", "Target", "Met"}

func (r report) conditions() string {
	return fmt.Sprintf("%s. Each figure is a median (rounds: %d, scale: %g).\n%s", hardware(), r.rounds, r.scale, r.leftOut)
}

func (r report) lines(p place) (lines []line) {
	for _, e := range r.selected {
		if e.runsOn(p, r.config) {
			for _, one := range e.rows {
				lines = append(lines, line{e, one, p, r.all})
			}
		}
	}
	return lines
}

// full returns, for each place, the rows beside peers and then the rows of growth.
func (r report) full() string {
	var b strings.Builder
	b.WriteString(r.conditions())
	fmt.Fprintf(&b, "The targets are set for a disk. Those for growth allow %s%% for noise.\n", number(100*(slack-1)))
	for _, p := range r.places {
		var compared, grown [][]string
		for _, l := range r.lines(p) {
			if l.growth == 0 {
				compared = append(compared, l.comparison())
			} else {
				grown = append(grown, l.growths())
			}
		}
		table(&b, "Beside the peers, on "+p.String(), compared, comparisonColumns...)
		table(&b, "At ten times the size, on "+p.String(), grown, "Work", "N", "At N", "At 10 N", "Growth", "Target", "Met", "Peer at N, and at 10 N")
	}
	return b.String()
}

// headline returns the first place's targets, and its other rows that a peer wins.
func (r report) headline() string {
	const withoutTarget = 5 // columns
	var targets, lost [][]string
	for _, l := range r.lines(r.places[0]) {
		switch {
		case l.target != nil || l.featured:
			targets = append(targets, l.comparison())
		case l.growth == 0 && l.loses():
			lost = append(lost, l.comparison()[:withoutTarget])
		}
	}
	var b strings.Builder
	b.WriteString(r.conditions())
	table(&b, "The targets, on "+r.places[0].String(), targets, comparisonColumns...)
	table(&b, "Other rows that lockdir loses", lost, comparisonColumns[:withoutTarget]...)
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

func (l line) loses() bool {
	return len(l.peers) > 0 && l.metric.better(l.figure(l.bestPeer(), l.n), l.figure(l.subject(), l.n))
}

func (l line) comparison() []string {
	ours := l.figure(l.subject(), l.n)
	judged, format := ours, l.metric.format
	var peer, theirs, ratio, target, met string
	if len(l.peers) > 0 {
		best := l.bestPeer()
		peer = best.name
		if len(l.peers) > 1 {
			peer = "the best: " + peer
		}
		theirs = format(l.figure(best, l.n))
		judged, format = ours/l.figure(best, l.n), l.metric.formatRatio
		ratio = format(judged)
	}
	if l.target != nil {
		met = verdict(!l.metric.better(*l.target, judged))
		switch {
		case len(l.peers) > 0 && *l.target == 1:
			target = "no worse"
		case l.metric.wantsMore() || len(l.peers) > 0 && *l.target < 1:
			target = "at least " + format(*l.target) // so many per cent, or so many times less
		default:
			target = "at most " + format(*l.target)
		}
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
	case elapsed, p99Wait, longestWait, cpuPerGrant:
		return withUnit(x, 1000, "ns", "µs", "ms", "s")
	case heap:
		return withUnit(x, 1024, "B", "KiB", "MiB")
	case cpuShare, slotsBusy:
		return number(100*x) + "%"
	}
	return number(x)
}

// formatRatio words lockdir's figure divided by a peer's.
func (m metric) formatRatio(x float64) string {
	switch {
	case m.wantsMore():
		return number(100*x) + "%"
	case x == 0:
		return "none"
	case x == 1:
		return "the same"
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
