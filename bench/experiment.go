//go:build linux

package main

import (
	"fmt"
	"regexp"
	"slices"
	"time"
)

// experiment is one kind of work, and the rows that report on it.
type experiment struct {
	name   string
	work   func(*trial)
	ours   *contender    // nil for lockdir with default options
	n      int           // the size of the work
	window time.Duration // how long a trial measures, at scale 1
	rows   []row

	oneRound     bool // its trials are too long to repeat
	runsCommands bool // the commands must be built for it
}

// row is one line of the report.
type row struct {
	detail string // added to the experiment's name
	metric metric
	peers  []*contender // lockdir is compared with the best of them
	// The target bounds lockdir's figure divided by the peer's or, with no peer,
	// the figure itself. It is nil if there is none.
	target *float64
	// featured puts a row in the headline table although it has no target.
	featured bool
	// If growth is set, the work is also done at ten times its size, and this is
	// how much more work that is.
	growth float64
}

// metric is what a figure measures. Less is better, unless wantsMore says otherwise.
type metric string

const (
	elapsed     metric = "time"
	p99Wait     metric = "p99 wait"
	longestWait metric = "longest wait"
	rate        metric = "grants a second"
	threads     metric = "threads"
	cpuShare    metric = "share of a core"
	cpuPerGrant metric = "CPU a grant"
	slotsBusy   metric = "slots busy"
	heap        metric = "heap"
	entries     metric = "directory entries"
)

func (m metric) wantsMore() bool { return m == rate || m == slotsBusy }

func (m metric) better(a, b float64) bool {
	if m.wantsMore() {
		return a > b
	}
	return a < b
}

func (e experiment) title(r row) string {
	if r.detail == "" {
		return e.name
	}
	return fmt.Sprintf("%s: %s", e.name, r.detail)
}

func (e experiment) subject() *contender {
	if e.ours == nil {
		return ordered
	}
	return e.ours
}

// cell names the trials from which a figure comes.
type cell struct {
	Place, Experiment, Contender string
	N                            int
}

func (e experiment) cell(p place, c *contender, n int) cell {
	return cell{p.name, e.name, c.name, n}
}

// cells returns what e's rows need, lockdir's first.
func (e experiment) cells(p place) (cells []cell) {
	for _, r := range e.rows {
		sizes := []int{e.n}
		if r.growth != 0 {
			sizes = append(sizes, 10*e.n)
		}
		for _, c := range append([]*contender{e.subject()}, r.peers...) {
			for _, n := range sizes {
				if next := e.cell(p, c, n); !slices.Contains(cells, next) {
					cells = append(cells, next)
				}
			}
		}
	}
	return cells
}

// runsOn leaves work that uses no files out of all places but the first.
func (e experiment) runsOn(p place, c config) bool { return e.ours != inMemory || p == c.places[0] }

func experiments(scale float64) []experiment {
	return slices.Concat(targets(scale), comparisons(), additions(), growths(scale))
}

// pick returns the experiments with only those rows whose title matches.
func pick(all []experiment, titles *regexp.Regexp) []experiment {
	return keepRows(all, func(e experiment, r row) bool { return titles.MatchString(e.title(r)) })
}

// keepRows leaves out the other rows, and the experiments that then have none.
func keepRows(all []experiment, keep func(experiment, row) bool) (kept []experiment) {
	for _, e := range all {
		e.rows = slices.DeleteFunc(slices.Clone(e.rows), func(r row) bool { return !keep(e, r) })
		if len(e.rows) > 0 {
			kept = append(kept, e)
		}
	}
	return kept
}

// versus is a row whose ratio to the peer has a target.
func versus(m metric, peer *contender, target float64) row {
	return row{metric: m, peers: []*contender{peer}, target: &target}
}

// noWorse is a row whose target is the released commit's figure.
func noWorse(m metric) row { return versus(m, released, 1) }

// limited is a row whose figure itself has a target.
func limited(m metric, limit float64) row { return row{metric: m, target: &limit} }

// beside is a row that has no target.
func beside(m metric, peers ...*contender) row { return row{metric: m, peers: peers} }

// featured is like beside, for the headline table.
func featured(m metric, peer *contender) row {
	return row{metric: m, peers: []*contender{peer}, featured: true}
}

// named adds their metric to the rows' titles.
func named(rows ...row) []row {
	for i := range rows {
		rows[i].detail = string(rows[i].metric)
	}
	return rows
}
