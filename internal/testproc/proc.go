// Package testproc drives a Locker in a real child process over pipes. A test can
// make it ask and release, stop it at any file operation, freeze it, kill it and
// leave it unreaped. [Local] gives the same handle for a Locker in this process,
// so that one scenario can run both ways.
//
// The child is the test binary itself, so TestMain must call [Main] first.
package testproc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
)

// Patience bounds every wait for something that must happen. Only a hang reaches it.
const Patience = time.Minute

const configVariable = "LOCKDIR_TESTPROC"

// Config says how a child starts.
type Config struct {
	Dir          string
	Unordered    bool
	WritersFirst bool

	Program string   `json:"-"` // instead of this test binary: another that calls Main
	Args    []string `json:"-"` // for the test binary
	Wrap    []string `json:"-"` // a command to start it through, such as unshare and its flags
	Env     []string `json:"-"` // added to this process's environment
}

// Options returns the Locker options that c stands for.
func (c Config) Options() (opts []lockdir.LockerOption) {
	if c.Unordered {
		opts = append(opts, lockdir.Unordered())
	}
	if c.WritersFirst {
		opts = append(opts, lockdir.WritersFirst())
	}
	return opts
}

// Main returns at once, unless this process is a child. A child serves its parent
// with a Locker from [lockdir.Open], and exits.
func Main() {
	Serve(func(c Config) (*lockdir.Locker, error) { return lockdir.Open(c.Dir, c.Options()...) })
}

// Serve is [Main] with another way to make the Locker. The child calls open at
// its first request, so a [Trap] can catch it there too.
func Serve(open func(Config) (*lockdir.Locker, error)) {
	text, isChild := os.LookupEnv(configVariable)
	if !isChild {
		return
	}
	var c Config
	if err := errors.Join(json.Unmarshal([]byte(text), &c), os.Unsetenv(configVariable)); err != nil {
		panic(err)
	}
	// Stdout is the parent's line, and nothing else may print there.
	line := pipes{exitAtEOF{os.Stdin}, os.Stdout}
	os.Stdout = os.Stderr
	if _, err := line.Write([]byte{ready}); err != nil {
		panic(err)
	}
	newAgent(func() (*lockdir.Locker, error) { return open(c) }).serve(line)
	os.Exit(1)
}

// ready follows whatever the child printed before it began to serve.
const ready = 0

// exitAtEOF ends a child whose parent has gone.
type exitAtEOF struct{ io.ReadCloser }

func (e exitAtEOF) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	if err != nil {
		os.Exit(1)
	}
	return n, nil
}

type pipes struct {
	io.ReadCloser
	io.WriteCloser
}

func (p pipes) Close() error { return errors.Join(p.WriteCloser.Close(), p.ReadCloser.Close()) }

// Proc is a Locker somewhere, driven by a test. Its methods, and those of its
// requests, fail the test if they hang, and are safe for concurrent use.
type Proc struct {
	// PID is the child's as this process sees it. With Config.Wrap it is the
	// wrapper's, unless that execs.
	PID int

	t      testing.TB
	client *rpc.Client
	cmd    *exec.Cmd // nil for a local one
	reap   sync.Once
	lastID atomic.Int64
}

// Start starts a child, and kills it when the test ends.
func Start(t testing.TB, c Config) *Proc {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("starting a child: %v", err)
		}
	}
	var err error
	if c.Program == "" {
		c.Program, err = os.Executable()
		must(err)
	}
	text, err := json.Marshal(c)
	must(err)
	argv := slices.Concat(c.Wrap, []string{c.Program}, c.Args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.Concat(os.Environ(), c.Env, []string{configVariable + "=" + string(text)})
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	must(err)
	out, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	p := &Proc{PID: cmd.Process.Pid, t: t, cmd: cmd}
	t.Cleanup(p.Kill)
	for b := []byte{ready + 1}; b[0] != ready; {
		_, err := io.ReadFull(out, b)
		must(err)
	}
	p.client = rpc.NewClient(pipes{out, in})
	return p
}

// Local returns a handle for a Locker of this process. When the test ends, the
// requests made through it are cancelled and released.
func Local(t testing.TB, locks *lockdir.Locker) *Proc {
	a := newAgent(func() (*lockdir.Locker, error) { return locks, nil })
	near, far := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { a.serve(far) })
	p := &Proc{PID: os.Getpid(), t: t, client: rpc.NewClient(near)}
	t.Cleanup(func() {
		a.abandon()
		_ = p.client.Close()
		serving.Wait()
	})
	return p
}

// KillUnreaped kills the child, and leaves it a zombie until [Proc.Kill]. The child
// may not be dead yet when it returns.
func (p *Proc) KillUnreaped() { _ = p.cmd.Process.Kill() } // fails if it is dead already

// Kill kills the child and reaps it. It is safe to repeat.
func (p *Proc) Kill() {
	p.reap.Do(func() {
		p.KillUnreaped()
		_ = p.cmd.Wait() // says that it was killed, and closes the pipes
	})
}

// ErrGone is what a call returns if the child died before it answered.
var ErrGone = errors.New("the child is gone")

func (p *Proc) call(c Call) (Reply, error) {
	p.t.Helper()
	var reply Reply
	timer := time.NewTimer(Patience)
	defer timer.Stop()
	select {
	case done := <-p.client.Go("agent.Do", c, &reply, nil).Done:
		if done.Error != nil {
			return Reply{}, fmt.Errorf("%w: %w", ErrGone, done.Error)
		}
		return reply, reply.Failure.err()
	case <-timer.C:
		p.t.Errorf("process %d: %s hangs", p.PID, c.Verb)
		return Reply{}, os.ErrDeadlineExceeded
	}
}

func (p *Proc) must(c Call) Reply {
	p.t.Helper()
	reply, err := p.call(c)
	if err != nil {
		p.t.Fatalf("process %d: %s: %v", p.PID, c.Verb, err)
	}
	return reply
}

// Status calls the Locker's method of that name.
func (p *Proc) Status(key string) (lockdir.Status, error) {
	p.t.Helper()
	reply, err := p.call(Call{Verb: "status", Ask: Ask{Key: key}})
	return reply.Status.Status, err
}

// Break calls the Locker's method of that name.
func (p *Proc) Break(key string) error {
	p.t.Helper()
	_, err := p.call(Call{Verb: "break", Ask: Ask{Key: key}})
	return err
}

// Prune calls the Locker's method of that name.
func (p *Proc) Prune() error {
	p.t.Helper()
	_, err := p.call(Call{Verb: "prune"})
	return err
}

// Close calls the Locker's method of that name. The child lives on.
func (p *Proc) Close() error {
	p.t.Helper()
	_, err := p.call(Call{Verb: "close"})
	return err
}

// Eventually returns when cond holds, and fails the test if it never does. It is
// for states that have no event.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 100 * time.Microsecond; !cond(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
		time.Sleep(pause)
	}
}
