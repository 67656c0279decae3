package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lockdir/lockdir/fsx"
)

func readWords(words ...string) (*job, error) {
	flags, j := trialFlags()
	return j, j.read(flags, words)
}

func TestEachLineHasOneReading(t *testing.T) {
	for line, want := range map[string]string{
		"k -- cmd -n -- x":        "[k] [cmd -n -- x]",
		"k cmd -n arg":            "[k] [cmd -n arg]",
		"k sh -c script":          "[k] [sh -c script]",
		"k -n cmd -s":             "[k] [cmd -s] nonblock",
		"k -n -- cmd":             "[k] [cmd] nonblock",
		"k --label -- -- cmd":     "[k] [cmd]",
		"k --label -- cmd":        "[k] [cmd]",
		"k -- -cmd":               "[k] [-cmd]",
		"k -- –cmd":               "[k] [–cmd]",
		"- -- cmd":                "[-] [cmd]",
		"b -k a -k b -- cmd":      "[a b] [cmd]",
		"a -w 1 -k b --nb -- cmd": "[a b] [cmd] nonblock",
		"-k -n --key=-- -- cmd":   "[-- -n] [cmd]",
		"-k -a cmd arg":           "[-a] [cmd arg]",
		"k -c script":             fmt.Sprint("[k] ", shell("script")),
		"-c script k -n":          fmt.Sprint("[k] ", shell("script"), " nonblock"),
		"-c script -k a -k b":     fmt.Sprint("[a b] ", shell("script")),
	} {
		j, err := readWords(strings.Fields(line)...)
		got := fmt.Sprint(j.keys, j.argv)
		if j.nonblock {
			got += " nonblock"
		}
		if err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", line, got, err, want)
		}
	}
}

func TestLinesWithNoReadingOrTwoAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"":                     "no key",
		"-- cmd":               "no key",
		"-c script":            "no key",
		"k":                    "no command",
		"k --":                 "no command",
		"-k k":                 "no command",
		"a b --":               "the command or another key",
		"-k a b -k c -- cmd":   "the command or another key",
		"k -c script -- cmd":   "-c takes one script",
		"-k a -c script b":     "a part of it or another key",
		"-n k -c script -n":    "follows the script",
		"k -c a -c b":          "only once",
		"k -c":                 "needs an argument",
		"k --labl x -- cmd":    "unknown flag: --labl",
		"--shared=false k cmd": "takes no value",
		"--slots 0 k cmd":      "1 or more",
		"-E 256 k cmd":         "0 to 255",
		"-w -1 k cmd":          "want seconds",
		"-w -1s k cmd":         "want seconds",
		"-w NaN k cmd":         "want seconds",
		"-w -1d k cmd":         "want seconds",
		"-w NaNd k cmd":        "want seconds",
		"-w 1d2 k cmd":         "want seconds",
		"-w 1dd k cmd":         "want seconds",
	} {
		if _, err := readWords(strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestTimesCanBeDays(t *testing.T) {
	for text, hours := range map[string]time.Duration{"1d": 24, ".5d": 12, "2d3h": 51} {
		j, err := readWords("-w", text, "--grace", text, "k", "cmd")
		must(t, err)
		if time.Duration(j.limit) != hours*time.Hour || j.grace != j.limit {
			t.Errorf("%s: got %s and %s", text, &j.limit, &j.grace)
		}
	}
}

func TestASuggestedLineCanBePasted(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("needs bash")
	}
	odd := []string{"", "it's", `a\b"c`, "$HOME;`id`", "~", "*", "a=b", "#", "!x", "é", "\x1b[2J\r\n1'", "\xff"}
	_, err = readWords(slices.Concat([]string{"a b", "c;d", "--", "cmd"}, odd)...)
	refused, ok := errors.AsType[*outcome](err)
	if !ok || len(refused.advice) != 4 {
		t.Fatalf("got %#v, want two readings", err)
	}
	for line, want := range map[string][2][]string{
		refused.advice[1]: {{"a b"}, append([]string{"c;d", "--", "cmd"}, odd...)},
		refused.advice[3]: {{"a b", "c;d"}, append([]string{"cmd"}, odd...)},
	} {
		if line != escape(line) {
			t.Errorf("%q is not safe for a terminal", line)
		}
		out, err := exec.Command(bash, "-c", `lockdir() { shift; printf '%s\0' "$@"; };`+line).Output()
		must(t, err)
		j, err := readWords(strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")...)
		if err != nil || !slices.Equal(j.keys, want[0]) || !slices.Equal(j.argv, want[1]) {
			t.Errorf("%s\nlocks %q and runs %q (%v), want %q", line, j.keys, j.argv, err, want)
		}
	}
}

// The work is measured by the memory that it takes, which does not depend on the
// machine's load. Parsing the rest of the line anew for each key would take gigabytes.
func TestManyKeysTakeLinearWork(t *testing.T) {
	const keys, mostBytesEach = 30_000, 2_000
	var flagged, bare []string
	for i := range keys {
		flagged = append(flagged, "-k", strconv.Itoa(i))
		bare = append(bare, strconv.Itoa(i))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	j, err := readWords(append(flagged, "--", "cmd")...)
	_, refused := readWords(append(bare, "--", "cmd")...)
	runtime.ReadMemStats(&after)
	if err != nil || len(j.keys) != keys {
		t.Errorf("got %d keys (%v)", len(j.keys), err)
	}
	if o, ok := errors.AsType[*outcome](refused); !ok || !slices.Contains(o.advice, "  lockdir run -k KEY -k KEY -- COMMAND") {
		t.Errorf("without -k, got %v", refused)
	}
	if each := (after.TotalAlloc - before.TotalAlloc) / keys; each > mostBytesEach {
		t.Errorf("each key took %d bytes", each)
	}
}

func TestNoHardLinksIsAnUnsuitableDirectory(t *testing.T) {
	err := fmt.Errorf("%w: %w", fsx.ErrNoLinks, &fs.PathError{Op: "link", Path: "x", Err: syscall.EPERM})
	if got := statusOf(err); got != exitUnsuitable {
		t.Errorf("got status %d", got)
	}
}
