//go:build linux

// Bench measures lockdir beside its peers, and prints the results as Markdown.
// It runs on Linux, and needs flock(1) and findmnt(8) from util-linux.
//
//	go run .                                  # everything, in about four minutes
//	go run . -chart waits.svg                 # and draw the waiting times
//	go run . -run Hand-off -on disk -scale 3  # some rows, for longer
//	go run . -run Uncontended -cpuprofile cpu.out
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
	"syscall"
)

type config struct {
	rows       *regexp.Regexp
	places     []place
	scale      float64
	rounds     int
	chart      string
	cpuProfile string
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
	on := flags.String("on", "both", "where to measure: disk, tmpfs or both")
	disk := flags.String("disk", "/var/tmp", "a `directory` on disk")
	tmpfs := flags.String("tmpfs", "/dev/shm", "a `directory` on tmpfs")
	flags.Float64Var(&c.scale, "scale", 1, "multiply each trial's duration, and the number of distinct keys, by this")
	flags.IntVar(&c.rounds, "rounds", 3, "how many times to run each trial")
	flags.StringVar(&c.chart, "chart", "", "draw the waiting times to this SVG `file`")
	flags.StringVar(&c.cpuProfile, "cpuprofile", "", "write one CPU profile of all lockdir's trials and their helper processes to this `file`")
	_ = flags.Parse(args) // exits on an error
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q: pick rows with -run", flags.Arg(0))
	case !(c.scale > 0) || math.IsInf(c.scale, 0) || c.rounds < 1:
		return c, errors.New("-scale and -rounds must be positive numbers")
	case *on != "disk" && *on != "tmpfs" && *on != "both":
		return c, fmt.Errorf("-on is %q, and must be disk, tmpfs or both", *on)
	}
	if c.rows, err = regexp.Compile("(?i)" + *rows); err != nil {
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

// run measures what c selects, and writes the report, the chart and the profile.
func run(ctx context.Context, c config, report, progress io.Writer) (results, error) {
	selected := pick(experiments(c.scale), c.rows)
	switch {
	case len(selected) == 0:
		return nil, errors.New("-run matches no row")
	case c.chart != "" && len(charted(selected)) == 0:
		return nil, errors.New("-chart needs a row of waiting times, and -run matches none")
	}
	scratch, err := os.MkdirTemp("", "lockdir-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // nothing to do about it
	all, err := measure(ctx, c, selected, scratch, progress)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(report, markdown(c, selected, all))
	if c.chart != "" {
		err = errors.Join(err, os.WriteFile(c.chart, []byte(chart(c.places[0], charted(selected), all)), 0o666))
	}
	if c.cpuProfile != "" {
		err = errors.Join(err, mergeProfiles(scratch, c.cpuProfile))
	}
	return all, err
}
