package main

import (
	"errors"
	"math"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/option"
)

// job is what a command line asks run to do.
type job struct {
	keys    []string
	argv    []string
	script  string
	scripts int // how often -c was given

	mode       lockdir.Option
	label      string
	nonblock   bool
	limit      seconds // negative for none
	grace      seconds
	busyStatus uint8
	quiet      bool
}

// declare adds run's flags to a set, and returns the job that they fill in.
func declare(flags *pflag.FlagSet) *job {
	j := &job{mode: lockdir.Exclusive(), limit: -1, grace: seconds(5 * time.Second)}
	flags.SortFlags = false
	flags.SetInterspersed(false) // job.read goes on from the key
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		switch name {
		case "nb", "nonblocking":
			return "nonblock"
		case "timeout":
			return "wait"
		}
		return pflag.NormalizedName(name)
	})
	// As with flock(1), the last mode counts.
	mode := func(name, letter, help string, mode lockdir.Option) {
		flags.BoolFuncP(name, letter, help, func(value string) error {
			if value != "true" {
				return errors.New("it takes no value")
			}
			j.mode = mode
			return nil
		})
	}
	mode("exclusive", "x", "be the only holder (the default; also -e)", lockdir.Exclusive())
	mode("e", "e", "", lockdir.Exclusive())
	flags.Lookup("e").Hidden = true
	mode("shared", "s", "hold the key together with other readers", lockdir.Shared())
	flags.Func("slots", "be one of at most `N` holders", func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < 1 {
			return errors.New("want a whole number, 1 or more")
		}
		j.mode = lockdir.Slots(n)
		return nil
	})
	flags.BoolVarP(&j.nonblock, "nonblock", "n", false, "fail rather than wait (also --nb)")
	flags.VarP(&j.limit, "wait", "w", "wait at most `TIME`: seconds, or a duration such as 2m (also --timeout)")
	j.busyStatus = exitBusy
	flags.FuncP("conflict-exit-code", "E", "exit with `CODE` when busy (default 75)", func(value string) error {
		n, err := strconv.ParseUint(value, 10, 8)
		if err != nil {
			return errors.New("want a whole number from 0 to 255")
		}
		j.busyStatus = uint8(n)
		return nil
	})
	flags.FuncP("command", "c", "run `SCRIPT` with the shell", func(script string) error {
		j.script = script
		j.scripts++
		return nil
	})
	flags.FuncP("key", "k", "lock `KEY`, taken exactly as it is; repeat it for several keys", func(key string) error {
		j.keys = append(j.keys, key)
		return nil
	})
	flags.StringVar(&j.label, "label", "", "show `TEXT` to whoever is blocked (default: the command's name)")
	flags.BoolVarP(&j.quiet, "quiet", "q", false, "say nothing about waiting or being busy")
	flags.Var(&j.grace, "grace", "if the lease is lost, allow `TIME` between SIGTERM and SIGKILL")
	return j
}

func (j *job) scripted() bool { return j.scripts > 0 }

// lookPath finds a command as the shell does, even if PATH has a relative entry.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) {
		err = nil
	}
	return path, err
}

// commandName is the default label. What is no program is cut at a space or "=",
// since an assignment, or a command line quoted by mistake, may hold a secret.
func commandName(command string) string {
	if end := strings.IndexAny(command, " \t\n="); end >= 0 {
		if _, err := lookPath(command); err != nil {
			command = command[:end]
		}
	}
	name := filepath.Base(command)
	return name[:min(len(name), 255)]
}

func (j *job) options() []lockdir.Option {
	// A break leaves the job its key for as long as it may take to stop it. To the
	// library, a grace of zero would mean that the key can be taken at once.
	grace := func(o *option.Set) { o.Grace = max(time.Duration(j.grace), time.Nanosecond) }
	opts := []lockdir.Option{j.mode, lockdir.Label(j.label), grace, refuseNestedTry}
	switch {
	case j.nonblock:
		return append(opts, lockdir.SkipIfBusy())
	case j.limit >= 0:
		return append(opts, lockdir.WaitAtMost(time.Duration(j.limit)))
	}
	return opts
}

// seconds is a flag's time, written as a number of seconds or as a duration.
type seconds time.Duration

func (s *seconds) Type() string { return "time" }

func (s *seconds) String() string {
	if *s < 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (s *seconds) Set(text string) error {
	const longest = float64(math.MaxInt64 / 2 / time.Second) // 146 years
	d, err := time.ParseDuration(daysAsHours(text))
	if n, notNumber := strconv.ParseFloat(text, 64); notNumber == nil && n >= 0 {
		d, err = time.Duration(min(n, longest)*float64(time.Second)), nil
	}
	if err != nil || d < 0 {
		return errors.New("want seconds, such as 10 or .5, or a duration, such as 2m, 1h30m or 1d")
	}
	*s = seconds(d)
	return nil
}

// daysAsHours rewrites the days at the start of a duration, as in 1d or 1d12h, since
// hours are the largest unit that Go's durations have.
func daysAsHours(text string) string {
	number, rest, found := strings.Cut(text, "d")
	days, err := strconv.ParseFloat(number, 64)
	if !found || err != nil {
		return text
	}
	return strconv.FormatFloat(days*24, 'f', -1, 64) + "h" + rest
}
