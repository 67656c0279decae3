//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/pprof/profile"
)

// result is what one trial measured. Times are in nanoseconds.
type result struct {
	Figures map[metric]float64
	Waits   []time.Duration // every wait, if it is to be charted
}

// results has each cell's result from every round.
type results map[cell][]result

// figure is the median of the rounds.
func (all results) figure(c cell, m metric) float64 {
	var rounds []float64
	for _, r := range all[c] {
		rounds = append(rounds, r.Figures[m])
	}
	return quantile(rounds, 0.5)
}

// quantile returns the least value that a share q of values do not exceed. It
// sorts values.
func quantile[T cmp.Ordered](values []T, q float64) T {
	slices.Sort(values)
	return values[int(math.Ceil(q*float64(len(values))))-1]
}

// measure runs all the trials. The programs and the profiles go in scratch.
func measure(ctx context.Context, c config, selected []experiment, scratch string, progress io.Writer) (results, error) {
	if err := buildPrograms(ctx, c, selected, scratch); err != nil {
		return nil, err
	}
	all := results{}
	for round := range c.rounds {
		for _, p := range c.places {
			_, _ = fmt.Fprintf(progress, "round %d of %d on %s\n", round+1, c.rounds, p)
			for _, e := range selected {
				if !e.runsOn(p, c) || e.oneRound && round > 0 {
					continue
				}
				cells := e.cells(p)
				for i := range cells {
					s := spec{cell: cells[(i+round)%len(cells)], Scale: c.scale, Programs: scratch}
					if c.cpuProfile != "" && s.Contender == e.subject().name {
						s.Profiles = scratch
					}
					r, err := runTrial(ctx, s, p)
					if err != nil {
						return nil, fmt.Errorf("%q with %s, size %d, on %s: %w", e.name, s.Contender, s.N, p, err)
					}
					all[s.cell] = append(all[s.cell], r)
				}
			}
		}
	}
	return all, nil
}

func runTrial(ctx context.Context, s spec, p place) (r result, err error) {
	s.Dir, err = os.MkdirTemp(p.dir, "lockdir-bench-")
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.Dir)) }()
	patience := time.Duration(max(s.Scale, 1) * float64(2*time.Minute))
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it hangs for %s", patience))
	defer cancel()
	out, err := s.command(ctx).Output()
	if err != nil {
		return r, cmp.Or(context.Cause(ctx), err)
	}
	err = json.Unmarshal(out, &r)
	return r, err
}

const profilePattern = "*.pprof"

func mergeProfiles(dir, to string) error {
	names, err := filepath.Glob(filepath.Join(dir, profilePattern))
	if err != nil {
		return err
	}
	var parts []*profile.Profile
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		// A process that was killed leaves an empty or unfinished one.
		if part, err := profile.ParseData(data); err == nil {
			parts = append(parts, part)
		}
	}
	merged, err := profile.Merge(parts)
	if err != nil {
		return err
	}
	f, err := os.Create(to)
	if err != nil {
		return err
	}
	return errors.Join(merged.Write(f), f.Close())
}
