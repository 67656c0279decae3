//go:build linux

package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
	"time"
)

// The chart's layout, in pixels. Its axis runs from 1 µs to 10 s.
const (
	chartWidth, axisLeft, decadeWidth = 900, 210, 94
	decades, binsPerDecade            = 7, 10
	laneHeight, tallestBar            = 42, 26
	headHeight, panelMargin           = 84, 66
)

// marks are the quantiles that every lane shows. Each shape is around the origin.
var marks = []struct {
	name     string
	quantile float64
	shape    string
}{
	{"median", 0.5, `<circle r="4" fill="#fff" stroke="#111" stroke-width="1.5"/>`},
	{"99th percentile", 0.99, `<path d="M0 -5 5 0 0 5 -5 0z" fill="#c2410c"/>`},
	{"longest", 1, `<path d="M0 -6V6" stroke="#111" stroke-width="2"/>`},
}

// charted returns the experiments that have a row of waiting times.
func charted(selected []experiment) []experiment {
	return slices.DeleteFunc(slices.Clone(selected), func(e experiment) bool {
		return !slices.ContainsFunc(e.rows, func(r row) bool { return r.metric == p99Wait || r.metric == longestWait })
	})
}

type canvas struct{ strings.Builder }

func (c *canvas) draw(format string, args ...any) { fmt.Fprintf(&c.Builder, format+"\n", args...) }

func (c *canvas) text(x, y float64, attributes, s string) {
	c.draw(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, html.EscapeString(s))
}

func (c *canvas) mark(x, y float64, shape string) {
	c.draw(`<g transform="translate(%.1f %.1f)">%s</g>`, x, y, shape)
}

// chart returns an SVG with a panel for each experiment, and in it a histogram of
// each contender's waits in all rounds.
func chart(p place, panels []experiment, all results) string {
	var c canvas
	c.text(20, 30, `font-size="18" font-weight="bold"`, "How long a request waits, on "+p.String())
	c.text(20, 52, `fill="#555"`, "Every wait of every process. A bar's height is the square root of its share of the waits, so that rare long ones show.")
	for i, m := range marks {
		x := 26 + 130*float64(i)
		c.mark(x, 72, m.shape)
		c.text(x+12, 76, "", m.name)
	}
	y := float64(headHeight)
	for _, e := range panels {
		cells := e.cells(p)
		c.text(20, y+28, `font-size="15" font-weight="bold"`, e.name)
		top, bottom := y+36, y+44+float64(laneHeight*len(cells))
		for d := range decades + 1 {
			x := float64(axisLeft + d*decadeWidth)
			c.draw(`<path d="M%.0f %.0fV%.0f" stroke="#ddd"/>`, x, top, bottom)
			c.text(x, bottom+15, `text-anchor="middle" fill="#555"`, elapsed.format(math.Pow10(d+3)))
		}
		for i, one := range cells {
			var waits []time.Duration
			for _, r := range all[one] {
				waits = append(waits, r.Waits...)
			}
			c.lane(top+float64(laneHeight*(i+1))-8, one.Contender, waits, i == 0)
		}
		y += panelMargin + float64(laneHeight*len(cells))
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, chartWidth, y+10, c.String())
}

// position is where a wait lies on the axis, in decades.
func position(wait time.Duration) float64 {
	return min(math.Log10(float64(max(wait, time.Microsecond))/float64(time.Microsecond)), decades)
}

// lane draws one contender's histogram above y, and its marks below.
func (c *canvas) lane(y float64, name string, waits []time.Duration, ours bool) {
	colour, weight := "#94a3b8", "normal"
	if ours {
		colour, weight = "#2563eb", "bold"
	}
	c.text(axisLeft-12, y, fmt.Sprintf(`text-anchor="end" font-weight=%q`, weight), name)
	var bins [decades*binsPerDecade + 1]float64
	for _, wait := range waits {
		bins[int(position(wait)*binsPerDecade)]++
	}
	const binWidth = float64(decadeWidth) / binsPerDecade
	for i, n := range bins {
		if height := max(tallestBar*math.Sqrt(n/float64(len(waits))), 1); n > 0 {
			c.draw(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill=%q/>`, axisLeft+float64(i)*binWidth, y-height, binWidth-1, height, colour)
		}
	}
	for _, m := range marks {
		c.mark(axisLeft+decadeWidth*position(quantile(waits, m.quantile)), y+7, m.shape)
	}
}
