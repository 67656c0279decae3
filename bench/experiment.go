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
}

// row is one line of the report.
type row struct {
	detail string // added to the experiment's name
	metric metric
	peers  []*contender // lockdir is compared with the best of them
	// The target bounds lockdir's figure divided by the peer's or, with no peer,
	// the figure itself. It is nil if there is none.
	target *float64
	// If growth is set, the work is also done at ten times its size, and this is
	// how much more work that is.
	growth float64
}

// metric is what a figure measures. Less is better, except for a rate.
type metric string

const (
	elapsed     metric = "time"
	p99Wait     metric = "p99 wait"
	longestWait metric = "longest wait"
	rate        metric = "grants a second"
	threads     metric = "threads"
	cpuShare    metric = "share of a core"
	heap        metric = "heap"
	entries     metric = "directory entries"
)

func (m metric) better(a, b float64) bool {
	if m == rate {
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
	return slices.Concat(targets(), growths(scale))
}

// pick returns the experiments with only those rows whose title matches.
func pick(all []experiment, titles *regexp.Regexp) (picked []experiment) {
	for _, e := range all {
		e.rows = slices.DeleteFunc(slices.Clone(e.rows), func(r row) bool { return !titles.MatchString(e.title(r)) })
		if len(e.rows) > 0 {
			picked = append(picked, e)
		}
	}
	return picked
}
