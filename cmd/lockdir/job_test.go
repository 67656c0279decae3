package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// parseLine reads a command line of run. PROGRAM stands for one that exists.
func parseLine(t *testing.T, line string) (*job, error) {
	self, err := os.Executable()
	must(t, err)
	args := strings.Fields(line)
	if i := slices.Index(args, "PROGRAM"); i >= 0 {
		args[i] = self
	}
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	j := declare(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	err = j.parse(flags, flags.Args())
	if i := slices.Index(j.argv, self); i >= 0 {
		j.argv[i] = "PROGRAM"
	}
	if i := slices.Index(j.keys, self); i >= 0 {
		j.keys[i] = "PROGRAM"
	}
	return j, err
}

func TestKeysAndCommandAreToldApart(t *testing.T) {
	for line, want := range map[string]string{
		"k -- cmd -n -- x":           "[k] [cmd -n -- x]",
		"b a b -- cmd":               "[a b] [cmd]",
		"k cmd -n arg":               "[k] [cmd -n arg]",
		"k sh -c script":             "[k] [sh -c script]",
		"k -n cmd -s":                "[k] [cmd -s] nonblock",
		"k -n -- cmd":                "[k] [cmd] nonblock",
		"a -w 1 b --nb -- cmd":       "[a b] [cmd] nonblock",
		"k --label -- -- cmd":        "[k] [cmd]",
		"k PROGRAM -z -- file":       "[k] [PROGRAM -z -- file]",
		"k PROGRAM -c script -- arg": "[k] [PROGRAM -c script -- arg]",
		"k PROGRAM -- cmd":           "[PROGRAM k] [cmd]",
		"k -n PROGRAM -- cmd":        "[PROGRAM k] [cmd] nonblock",
		"k -- -cmd":                  "[k] [-cmd]",
		"-k -n --key=-- -- cmd":      "[-- -n] [cmd]",
		"-k -a b -- cmd":             "[-a b] [cmd]",
		"-k -a cmd arg":              "[-a] [cmd arg]",
		"- -- cmd":                   "[-] [cmd]",
		"k -c script":                fmt.Sprint("[k] ", shell("script")),
		"--command script a b":       fmt.Sprint("[a b] ", shell("script")),
	} {
		j, err := parseLine(t, line)
		if err != nil {
			t.Errorf("%s: %v", line, err)
			continue
		}
		got := fmt.Sprint(j.keys, j.argv)
		if j.nonblock {
			got += " nonblock"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"":                         "no key",
		"-- cmd":                   "no key",
		"-c script":                "no key",
		"k":                        "no command",
		"a b --":                   "no command",
		"k -c script -- cmd":       "-c takes one script",
		"k -c a -c b":              "only once",
		"k PROGRAM -n -- x":        "is a program",
		"a bb PROGRAM sub -s -- x": "is a program",
		"k -c":                     "needs an argument",
		"a bb --labl x -- cmd":     "unknown flag: --labl",
		"--shared=false k cmd":     "takes no value",
		"--slots 0 k cmd":          "1 or more",
		"-E 256 k cmd":             "0 to 255",
		"-w -1 k cmd":              "want seconds",
		"-w -1s k cmd":             "want seconds",
		"-w NaN k cmd":             "want seconds",
	} {
		if _, err := parseLine(t, line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestTimesAreSecondsOrDurations(t *testing.T) {
	for flag, want := range map[string]time.Duration{
		"-w 0": 0, "-w .5": 500 * time.Millisecond, "-w10": 10 * time.Second,
		"--wait 2m": 2 * time.Minute, "--timeout=1h30m": 90 * time.Minute,
	} {
		j, err := parseLine(t, flag+" k cmd")
		if must(t, err); time.Duration(j.limit) != want {
			t.Errorf("%s: got %s, want %s", flag, &j.limit, want)
		}
	}
	j, err := parseLine(t, "-w 1e30 k cmd")
	if must(t, err); time.Duration(j.limit) < 1e5*time.Hour {
		t.Errorf("a huge time became %s", &j.limit)
	}
}

func TestDefaultLabelHasNoArguments(t *testing.T) {
	for command, want := range map[string]string{"/usr/bin/rsync": "rsync", "curl -u me:pass/word": "curl", "TOKEN=hunter2": "TOKEN"} {
		if got := commandName(command); got != want {
			t.Errorf("%q is labelled %q, want %q", command, got, want)
		}
	}
}
