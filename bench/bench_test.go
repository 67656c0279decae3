//go:build linux

package main

import (
	"bytes"
	"encoding/xml"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/lockdir/lockdir/store"
)

func TestMain(m *testing.M) {
	serveIfChild()
	os.Exit(m.Run())
}

func briefly(t *testing.T, rows string) config {
	return config{rows: regexp.MustCompile(rows), places: []place{{"disk", t.TempDir(), "any"}}, scale: 0.01, rounds: 1}
}

func TestEveryRowIsMeasured(t *testing.T) {
	t.Parallel()
	names := map[string]bool{}
	for _, e := range experiments(1) {
		if names[e.name] {
			t.Errorf("two experiments are named %q", e.name)
		}
		names[e.name] = true
	}
	// In two halves, to use two cores.
	t.Run("first", func(t *testing.T) {
		t.Parallel()
		c := briefly(t, "^[0-9A]")
		c.chart = filepath.Join(t.TempDir(), "waits.svg")
		checkRows(t, c)
		checkChart(t, c.chart)
	})
	t.Run("second", func(t *testing.T) {
		t.Parallel()
		checkRows(t, briefly(t, "^[^0-9A]"))
	})
}

func checkRows(t *testing.T, c config) {
	var report strings.Builder
	all, err := run(t.Context(), c, &report, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range pick(experiments(c.scale), c.rows) {
		for _, r := range e.rows {
			if !strings.Contains(report.String(), "\n| "+e.title(r)+" | ") {
				t.Errorf("the report lacks %q", e.title(r))
			}
			for _, one := range e.cells(c.places[0]) {
				x, measured := all[one][0].Figures[r.metric]
				if !measured || math.IsInf(x, 0) || x < 0 || x == 0 && r.metric != entries {
					t.Errorf("%v: %s is %v (measured: %t)", one, r.metric, x, measured)
				}
			}
		}
	}
	if left := must(os.ReadDir(c.places[0].dir)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func checkChart(t *testing.T, path string) {
	var svg struct {
		Texts []string `xml:"text"`
	}
	check(xml.Unmarshal(must(os.ReadFile(path)), &svg))
	for _, want := range []string{"8 processes, 1 ms holds", "64 processes, 1 ms holds", ordered.name, polling10.name} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("the chart lacks %q", want)
		}
	}
}

func TestProfileHasLockdirsAgentsAndNoPeers(t *testing.T) {
	t.Parallel()
	c := briefly(t, "Unordered")
	c.scale, c.cpuProfile = 1, filepath.Join(t.TempDir(), "cpu.out")
	if _, err := run(t.Context(), c, io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
	text := must(profile.Parse(bytes.NewReader(must(os.ReadFile(c.cpuProfile))))).String()
	if !strings.Contains(text, "(*trial).serve") || strings.Contains(text, "gofrs/flock.(*Flock)") {
		t.Errorf("the profile is:\n%s", text)
	}
}

func TestOverlapFailsATrial(t *testing.T) {
	for _, modes := range [][2]store.Mode{
		{store.Exclusive, store.Exclusive}, {store.Exclusive, store.Shared}, {store.Shared, store.Exclusive},
	} {
		b := openBoard(false)
		b.enter(modes[0])
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s entered beside %s", modes[1], modes[0])
				}
			}()
			b.enter(modes[1])
		}()
	}
}

func TestVerdictsFollowTheFigures(t *testing.T) {
	for _, test := range []struct {
		row                 row
		ours, flock, polled float64
		want                string
	}{
		{versus(elapsed, blocking, 0.2), 1000, 6000, 0, "1 µs|gofrs/flock|6 µs|6× less|at least 5× less|yes"},
		{versus(elapsed, blocking, 3), 3.5e6, 1e6, 0, "3.5 ms|gofrs/flock|1 ms|3.5× as much|at most 3× as much|**no**"},
		{versus(rate, blocking, 0.9), 8000, 10000, 0, "8,000|gofrs/flock|10,000|80%|at least 90%|**no**"},
		{versus(rate, blocking, 0.9), 900, 1000, 0, "900|gofrs/flock|1,000|90%|at least 90%|yes"},
		{below(heap, 1024), 2048, 0, 0, "2 KiB||||at most 1 KiB|**no**"},
		{
			row{metric: p99Wait, peers: []*contender{blocking, polling1}, target: new(0.2)}, 100, 900, 400,
			"100 ns|the best: gofrs/flock, polling 1 ms|400 ns|4× less|at least 5× less|**no**",
		},
	} {
		l := line{row: test.row, all: results{}}
		for c, x := range map[*contender]float64{ordered: test.ours, blocking: test.flock, polling1: test.polled} {
			for _, round := range []float64{100 * x, x, 0} { // the median is x
				one := l.cell(l.place, c, 0)
				l.all[one] = append(l.all[one], result{Figures: map[metric]float64{l.metric: round}})
			}
		}
		if got := strings.Join(l.comparison()[1:], "|"); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}
