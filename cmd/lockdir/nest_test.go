package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/locktest"
)

func TestOfNestedRunsInOppositeOrdersOneExitsWith70(t *testing.T) {
	w := newWorld(t)
	nested := func(outer, inner string) []string {
		return []string{outer, "--", "helper", "until", outer, "lockdir", "run", "-q", inner, "--", "helper", "args"}
	}
	first, second := w.run(nested("a", "b")...), w.run(nested("b", "a")...)
	testproc.Eventually(t, "both hold", func() bool {
		a, _ := w.locks.IsHeld(t.Context(), "a")
		b, _ := w.locks.IsHeld(t.Context(), "b")
		return a && b
	})
	must(t, os.WriteFile(filepath.Join(w.work, "a"), nil, 0o600))
	w.awaitWaiters("b", 1)
	must(t, os.WriteFile(filepath.Join(w.work, "b"), nil, 0o600))
	second.Match(fmt.Sprintf(`deadlock: pid \d+ .* waits for "a" while its enclosing run, pid %d, holds "b"; `+
		`pid \d+ .* waits for "b" while its enclosing run, pid %d, holds "a"`, second.Process.Pid, first.Process.Pid))
	second.Match(`helper: exit status 70\n`)
	second.wantExit(1)
	first.wantExit(0)
}

func TestATestThatLocksTheKeyOfItsRunFailsAtOnce(t *testing.T) {
	const role = "a test under a run"
	if testproc.Playing() == role {
		locktest.Lock(t, "k")
		return
	}
	w := newWorld(t)
	test := testproc.RoleCommand(role, "-test.run=^"+t.Name()+"$", "-test.v")
	cmd := w.command(append([]string{"lockdir", "run", "k", "--"}, test.Args...)...)
	cmd.Env = slices.Concat(test.Env, settings(w.bin, w.locks.Dir()))
	s := w.start(cmd)
	s.Match(fmt.Sprintf(`^=== RUN .*\n.*locktest: acquire "k": deadlock: an enclosing lockdir run holds this key: pid %d `, s.Process.Pid))
	s.wantExit(1)
}
