//go:build linux

// Bench measures lockdir beside its peers, and prints the results as Markdown.
// It runs on Linux, and needs git, and flock(1) and findmnt(8) from util-linux.
//
//	go run . -write                        # everything, into RESULTS.md and the docs
//	go run . -run 'hot key, shared$'       # one row
//	go run . -run hand-off -scale 3        # some rows, for longer
//	go run . -run '^64.*grants' -cpuprofile cpu.prof
//	go run . -run 'distinct keys on' -scale 50 -rounds 1  # a million keys
//
// Every measurement is a trial: one contender does one experiment's work, in a
// new process and a new directory. An experiment's trials run one after another,
// in an order that rotates from round to round, and a figure is the median of
// the rounds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
)

type config struct {
	rows       *regexp.Regexp
	places     []place
	scale      float64
	rounds     int
	chart      string
	cpuProfile string
	write      bool
	repository string // the top of lockdir's source
}

func main() {
	serveIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	c, err := parse(os.Args[1:])
	if err == nil {
		_, err = run(ctx, c, os.Stdout, os.Stderr)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (c config, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	rows := flags.String("run", "", "measure only the rows whose name matches this `regexp`, in any case")
	on := flags.String("on", "disk", "where to measure: disk, tmpfs or both")
	disk := flags.String("disk", "/var/tmp", "a `directory` on disk")
	tmpfs := flags.String("tmpfs", "/dev/shm", "a `directory` on tmpfs")
	flags.Float64Var(&c.scale, "scale", 1, "multiply each trial's duration, and the number of distinct keys, by this; below 1 it shortens the holds and spells that rows name, so it only checks that they work")
	flags.IntVar(&c.rounds, "rounds", 3, "how many times to run each trial")
	flags.StringVar(&c.chart, "chart", "", "draw the waiting times to this SVG `file`")
	flags.StringVar(&c.cpuProfile, "cpuprofile", "", "write one CPU profile of all lockdir's trials and their helper processes to this `file`")
	flags.BoolVar(&c.write, "write", false, "refresh "+resultsFile+", the figures of "+speedFile+" and "+chartFile)
	_ = flags.Parse(args) // exits on an error
	c.repository = ".."
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q: pick rows with -run", flags.Arg(0))
	case !(c.scale > 0) || math.IsInf(c.scale, 0) || c.rounds < 1:
		return c, errors.New("-scale and -rounds must be positive numbers")
	case *on != "disk" && *on != "tmpfs" && *on != "both":
		return c, fmt.Errorf("-on is %q, and must be disk, tmpfs or both", *on)
	case c.write && (*rows != "" || *on == "tmpfs" || c.scale < 1 || c.cpuProfile != ""):
		return c, errors.New("-write needs a whole run on disk: leave out -run, -cpuprofile, -on tmpfs and a -scale below 1")
	}
	c.rows, err = regexp.Compile("(?i)" + *rows)
	if err != nil {
		return c, fmt.Errorf("-run: %w", err)
	}
	for _, p := range []place{{name: "disk", dir: *disk}, {name: "tmpfs", dir: *tmpfs}} {
		if *on == "both" || *on == p.name {
			if err := p.identify(); err != nil {
				return c, err
			}
			c.places = append(c.places, p)
		}
	}
	return c, nil
}

// plan returns a report with the rows that c selects and that can be measured here.
func plan(ctx context.Context, c config) (report, error) {
	r := report{config: c, selected: pick(experiments(c.scale), c.rows)}
	if len(r.selected) == 0 {
		return r, errors.New("-run matches no row")
	}
	if c.chart != "" && len(charted(r.selected)) == 0 {
		return r, errors.New("-chart needs a row of waiting times, and -run matches none")
	}
	if !anyNeedsReleased(r.selected) {
		return r, nil
	}
	if err := findReleased(ctx, c.repository); err != nil {
		r.selected = keepRows(r.selected, func(_ experiment, one row) bool { return !needsReleased(one) })
		r.leftOut = fmt.Sprintf("The rows beside commit %.7s are left out, because it cannot be read here (%v).\n", releasedCommit, err)
	}
	if len(r.selected) == 0 {
		return r, errors.New(strings.TrimSpace(r.leftOut))
	}
	return r, nil
}

// run measures what c selects, prints the tables, and writes the files that c names.
func run(ctx context.Context, c config, tables, progress io.Writer) (report, error) {
	r, err := plan(ctx, c)
	if err != nil {
		return r, err
	}
	scratch, err := os.MkdirTemp("", "lockdir-bench-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // nothing to do about it
	r.all, err = measure(ctx, c, r.selected, scratch, progress)
	if err != nil {
		return r, err
	}
	_, err = io.WriteString(tables, r.full())
	if c.write {
		err = errors.Join(err, r.publish(c.repository))
	}
	if c.chart != "" {
		err = errors.Join(err, r.writeChart(c.chart))
	}
	if c.cpuProfile != "" {
		err = errors.Join(err, mergeProfiles(scratch, c.cpuProfile))
	}
	return r, err
}
