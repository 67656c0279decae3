package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	bin := programs(t)
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, settings(bin, filepath.Join(env.WorkDir, "locks"))...)
			env.Vars = append(env.Vars, "PATHEXT="+os.Getenv("PATHEXT"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS PROGRAM ARG... is exec for one exit status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err, got := ts.Exec(args[1], args[2:]...), 0
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					got, err = exit.ExitCode(), nil
				}
				ts.Check(err)
				if strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
			// await PATTERN waits until the table of all keys matches.
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				re, dir := regexp.MustCompile(args[0]), directory(ts.Getenv("LOCKDIR"))
				testproc.Eventually(scriptT{t, ts}, args[0], func() (matches bool) {
					ts.Check(dir.with(func(locks *lockdir.Locker) error {
						now, err := survey(t.Context(), locks, nil)
						matches = re.MatchString(now.table())
						return err
					}, lockdir.ReadOnly()))
					return matches
				})
			},
			// touch FILE ends "helper until FILE".
			"touch": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), nil, 0o600))
			},
			// unquoted NAME TEXT sets a variable to TEXT with Go's escapes undone.
			"unquoted": func(ts *testscript.TestScript, _ bool, args []string) {
				text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
				ts.Check(err)
				ts.Setenv(args[0], text)
			},
		},
	})
}

// scriptT fails one script, and not the test that runs them all.
type scriptT struct {
	testing.TB
	script *testscript.TestScript
}

func (s scriptT) Fatalf(format string, args ...any) { s.script.Fatalf(format, args...) }
