//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/lockdir/lockdir"
)

const specVariable = "LOCKDIR_BENCH_SPEC"

// spec tells a child process which trial it runs, or serves as an agent.
type spec struct {
	cell
	Scale    float64
	Dir      string
	Programs string // the directory of the programs that were built for this run
	Profiles string // the directory for its CPU profile, if it is to write one
	Agent    bool
}

func (s spec) program(name string) string { return filepath.Join(s.Programs, name) }

func (s spec) command(ctx context.Context) *exec.Cmd {
	program := must(os.Executable())
	if s.Contender == released.name {
		program = s.program(releasedProgram)
	}
	cmd := child(ctx, program)
	// With the race detector, a process would otherwise sleep before it exits.
	cmd.Env = append(os.Environ(), specVariable+"="+string(must(json.Marshal(s))), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// child returns a command that does not outlive this process.
func child(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// trial is what an experiment's work sees. It has a process to itself, so any
// failure is a panic.
type trial struct {
	spec
	result
	contender *contender
	window    time.Duration
	board     *board
	agents    []*agent
	locker    *lockdir.Locker
}

// background is the context of every request. A trial that hangs is killed.
var background = context.Background()

// key is the key that a trial's processes compete for.
const key = "k"

// serveIfChild returns at once, unless this process is a trial or its agent.
func serveIfChild() {
	text, isChild := os.LookupEnv(specVariable)
	if !isChild {
		return
	}
	t := &trial{result: result{Figures: map[metric]float64{}}}
	check(json.Unmarshal([]byte(text), &t.spec))
	all := experiments(t.Scale)
	e := all[slices.IndexFunc(all, func(e experiment) bool { return e.name == t.Experiment })]
	t.contender = contenders[t.Contender]
	expect("this program has the released library", builtFrom == releasedCommit, t.contender == released)
	t.window = time.Duration(t.Scale * float64(e.window))
	t.board = openBoard(t.Agent)
	if t.Profiles != "" {
		check(pprof.StartCPUProfile(must(os.CreateTemp(t.Profiles, profilePattern))))
	}
	if t.Agent {
		t.serve()
	} else {
		e.work(t)
		t.dismissAgents()
		check(json.NewEncoder(os.Stdout).Encode(t.result))
	}
	pprof.StopCPUProfile()
	os.Exit(0)
}

// fork returns a trial of the same contender with a directory and a board of its
// own. Many forks can sit out a long wait together.
func (t *trial) fork() *trial {
	f := &trial{spec: t.spec, contender: t.contender, window: t.window, board: openBoard(false)}
	f.Dir = must(os.MkdirTemp(t.Dir, "fork-"))
	return f
}

// locks returns this process's Locker. The contender must be one of lockdir's.
func (t *trial) locks() *lockdir.Locker {
	if t.locker == nil {
		t.locker = must(t.contender.open(t.Dir))
	}
	return t.locker
}

func (t *trial) closeLocks() {
	if t.locker != nil {
		check(t.locker.Close())
		t.locker = nil
	}
}

// handle returns the contender's way to take key in mode.
func (t *trial) handle(key string, mode lockdir.Mode) handle {
	return t.contender.handle(t, request{key: key, mode: mode})
}

// repeat records the mean time of op, so that what it does only now and then
// counts too. A first call warms up.
func (t *trial) repeat(op func()) {
	op()
	start, calls := now(), 0
	for calls == 0 || now()-start < t.window {
		batch := 1 + calls/8
		for range batch {
			op()
		}
		calls += batch
	}
	t.Figures[elapsed] = float64(now()-start) / float64(calls)
}

// sample records the median of the times that op returns. A first call warms up.
func (t *trial) sample(op func() time.Duration) {
	op()
	var times []time.Duration
	for start := now(); len(times) == 0 || now()-start < t.window; {
		times = append(times, op())
	}
	t.Figures[elapsed] = float64(quantile(times, 0.5))
}

// pause separates the uses of a key that is used now and then.
const pause = 30 * ms

// afterPause returns the time that op takes on a processor that has gone idle.
func afterPause(op func()) time.Duration {
	nap(pause)
	start := now()
	op()
	return now() - start
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// expect fails a trial that did not do the work that its row claims.
func expect[T comparable](what string, got, want T) {
	if got != want {
		panic(fmt.Sprintf("%s: got %v, want %v", what, got, want))
	}
}
