//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The files that -write refreshes, from the top of the repository.
const (
	resultsFile = "bench/RESULTS.md"
	speedFile   = "docs/speed.md"
	chartFile   = "docs/waits.svg"
)

// In the two pages, only the text between these markers is generated.
const (
	beginMarker = "<!-- begin: written by `go run . -write` in bench/ -->\n"
	endMarker   = "<!-- end -->\n"
)

// publish writes the figures and the chart into the repository.
func (r report) publish(repository string) error {
	return errors.Join(
		fillIn(filepath.Join(repository, resultsFile), r.full()),
		fillIn(filepath.Join(repository, speedFile), r.headline()),
		r.writeChart(filepath.Join(repository, chartFile)),
	)
}

func (r report) writeChart(path string) error {
	return os.WriteFile(path, []byte(chart(r.places[0], charted(r.selected), r.all)), 0o666)
}

// fillIn replaces the text between a page's markers.
func fillIn(path, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", path, beginMarker, endMarker)
	}
	return os.WriteFile(path, []byte(before+beginMarker+"\n"+text+"\n"+endMarker+after), 0o666)
}
