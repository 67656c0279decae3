//go:build linux

package main

import (
	"bytes"
	"encoding/xml"
	"fmt"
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
	return config{rows: regexp.MustCompile(rows), places: []place{{"disk", t.TempDir(), "any"}}, scale: 0.01, rounds: 1, repository: ".."}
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
		checkPublished(t, checkRows(t, briefly(t, "^[0-9A]")))
	})
	t.Run("second", func(t *testing.T) {
		t.Parallel()
		checkRows(t, briefly(t, "^[^0-9A]"))
	})
}

func checkRows(t *testing.T, c config) report {
	var tables strings.Builder
	r, err := run(t.Context(), c, &tables, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if r.leftOut != "" {
		t.Log(r.leftOut)
	}
	rows := 0
	for _, e := range pick(experiments(c.scale), c.rows) {
		for _, one := range e.rows {
			if r.leftOut != "" && needsReleased(one) {
				continue
			}
			rows++
			if !strings.Contains(tables.String(), "\n| "+e.title(one)+" | ") {
				t.Errorf("the report lacks %q", e.title(one))
			}
			e.rows = []row{one}
			for _, trial := range e.cells(c.places[0]) {
				x, measured := r.all[trial][0].Figures[one.metric]
				plausible := x > 0 && !math.IsInf(x, 0) || x == 0 && one.metric == entries
				if !measured || !plausible {
					t.Errorf("%v: %s is %v (measured: %t)", trial, one.metric, x, measured)
				}
			}
		}
	}
	if got := strings.Count(tables.String(), "\n| ") - strings.Count(tables.String(), "\n| Work | "); got != rows {
		t.Errorf("the report has %d rows, want %d", got, rows)
	}
	if left := must(os.ReadDir(c.places[0].dir)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	return r
}

// checkPublished writes the report into copies of the real pages.
func checkPublished(t *testing.T, r report) {
	top := t.TempDir()
	pages := map[string]string{resultsFile: r.full(), speedFile: r.headline()}
	for name := range pages {
		check(os.Mkdir(filepath.Join(top, filepath.Dir(name)), 0o777))
		check(os.WriteFile(filepath.Join(top, name), must(os.ReadFile(filepath.Join("..", name))), 0o666))
	}
	check(r.publish(top))
	for name, figures := range pages {
		old := string(must(os.ReadFile(filepath.Join("..", name))))
		head, _, _ := strings.Cut(old, beginMarker)
		_, tail, _ := strings.Cut(old, endMarker)
		want := head + beginMarker + "\n" + figures + "\n" + endMarker + tail
		if got := string(must(os.ReadFile(filepath.Join(top, name)))); got != want {
			t.Errorf("%s is:\n%s\nwant:\n%s", name, got, want)
		}
	}
	checkChart(t, filepath.Join(top, chartFile))
}

func checkChart(t *testing.T, path string) {
	var svg struct {
		Texts []string   `xml:"text"`
		Bars  []struct{} `xml:"rect"`
	}
	check(xml.Unmarshal(must(os.ReadFile(path)), &svg))
	for _, want := range []string{"8 processes, 1 ms holds", "64 processes, 1 ms holds", ordered.name, polling10.name} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("the chart lacks %q", want)
		}
	}
	if lanes := 2 * (1 + len(waitingPeers)); len(svg.Bars) <= lanes {
		t.Errorf("the chart has %d rectangles for a background and %d lanes", len(svg.Bars), lanes)
	}
}

func TestHeadlineHasTheTargetsAndTheLosses(t *testing.T) {
	r := report{config: config{places: []place{{name: "disk", fsType: "ext4"}}}, all: results{}}
	for _, test := range []struct {
		name string
		row  row
		ours float64 // The peer takes 2 ns.
	}{
		{"target", versus(elapsed, blocking, 3), 4},
		{"featured", featured(elapsed, blocking), 1},
		{"won", beside(elapsed, blocking), 1},
		{"lost", beside(elapsed, blocking), 4},
	} {
		e := experiment{name: test.name, rows: []row{test.row}}
		r.selected = append(r.selected, e)
		r.all[e.cell(r.places[0], ordered, 0)] = []result{{Figures: map[metric]float64{elapsed: test.ours}}}
		r.all[e.cell(r.places[0], blocking, 0)] = []result{{Figures: map[metric]float64{elapsed: 2}}}
	}
	want := r.conditions() + `
### The targets, on disk (ext4)

| Work | lockdir | Peer | Peer's | Ratio | Target | Met |
|---|---|---|---|---|---|---|
| target | 4 ns | gofrs/flock | 2 ns | 2× as much | at most 3× as much | yes |
| featured | 1 ns | gofrs/flock | 2 ns | 2× less |  |  |

### Other rows that lockdir loses

| Work | lockdir | Peer | Peer's | Ratio |
|---|---|---|---|---|
| lost | 4 ns | gofrs/flock | 2 ns | 2× as much |
`
	if got := r.headline(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWithoutTheReleasedCommitItsRowsAreLeftOut(t *testing.T) {
	t.Parallel()
	const reason = "The rows beside commit 6ac819c are left out"
	c := briefly(t, "^A key used every")
	c.repository = t.TempDir()
	check(runQuietly(git(t.Context(), c.repository, "init")))
	var tables strings.Builder
	must(run(t.Context(), c, &tables, io.Discard))
	if got := tables.String(); !strings.Contains(got, reason) || !strings.Contains(got, blocking.name) || strings.Contains(got, released.name) {
		t.Errorf("the report is:\n%s", got)
	}

	c.rows = regexp.MustCompile("quiet spell")
	if _, err := run(t.Context(), c, io.Discard, io.Discard); !strings.HasPrefix(fmt.Sprint(err), reason) {
		t.Errorf("with no other row, the error is %v", err)
	}
}

func TestOnlyAWholeRunIsPublished(t *testing.T) {
	for _, flag := range []string{"-run=hot", "-scale=0.5", "-on=tmpfs", "-cpuprofile=cpu.prof"} {
		if _, err := parse([]string{"-write", flag}); !strings.HasPrefix(fmt.Sprint(err), "-write needs a whole run") {
			t.Errorf("with %s, the error is %v", flag, err)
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

func TestOnlyAnOverlapFailsATrial(t *testing.T) {
	two := store.Slots(2)
	for _, test := range []struct {
		holders []store.Mode
		next    store.Mode
		want    any // the panic
	}{
		{nil, store.Exclusive, nil},
		{[]store.Mode{store.Exclusive}, store.Exclusive, overlap},
		{[]store.Mode{store.Exclusive}, store.Shared, overlap},
		{[]store.Mode{store.Shared}, store.Exclusive, overlap},
		{[]store.Mode{store.Shared}, store.Shared, nil},
		{[]store.Mode{two}, two, nil},
		{[]store.Mode{two, two}, two, overlap},
	} {
		b := openBoard(false)
		for _, mode := range test.holders {
			b.enter(mode)
		}
		func() {
			defer func() {
				got := recover()
				if got != test.want {
					t.Errorf("%s beside %v: the panic is %v, want %v", test.next, test.holders, got, test.want)
				}
			}()
			b.enter(test.next)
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
		{limited(heap, 1024), 2048, 0, 0, "2 KiB||||at most 1 KiB|**no**"},
		{limited(slotsBusy, 0.8), 0.9, 0, 0, "90%||||at least 80%|yes"},
		{limited(slotsBusy, 0.8), 0.7, 0, 0, "70%||||at least 80%|**no**"},
		{versus(threads, blocking, 1), 5, 5, 0, "5|gofrs/flock|5|the same|no worse|yes"},
		{versus(threads, blocking, 1), 6, 5, 0, "6|gofrs/flock|5|1.2× as much|no worse|**no**"},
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
