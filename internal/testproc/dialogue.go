package testproc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

const roleVariable = "LOCKDIR_TESTROLE"

// Role returns at once, unless [Play] started this process under that name. Then it
// runs play with the arguments and exits, with 1 and a last line that holds the error
// if there is one. Call it from an init function.
func Role(name string, play func(args []string) error) {
	if os.Getenv(roleVariable) != name {
		return
	}
	if err := play(os.Args[1:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Pause is how a role waits for its test: it prints line, and returns at
// [Dialogue.Say]. If the test has gone, it exits.
func Pause(line string) {
	fmt.Println(line)
	for b := []byte{0}; b[0] != '\n'; {
		if _, err := (exitAtEOF{os.Stdin}).Read(b); err != nil {
			return
		}
	}
}

// Play starts this test binary in a [Role].
func Play(t testing.TB, role string, args ...string) *Dialogue {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return Talk(t, cmd)
}

// Dialogue is a child that a test follows line by line, on its standard output and
// error together. Its methods fail the test if they hang.
type Dialogue struct {
	Process *os.Process

	t    testing.TB
	in   io.Writer
	out  *bufio.Scanner
	wait func() int
	said strings.Builder
}

// Talk starts cmd, and kills it when the test ends.
func Talk(t testing.TB, cmd *exec.Cmd) *Dialogue {
	t.Helper()
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	d := &Dialogue{Process: cmd.Process, t: t, in: in, out: bufio.NewScanner(out)}
	d.wait = sync.OnceValue(func() int {
		_ = cmd.Wait() // the exit code says the same
		return cmd.ProcessState.ExitCode()
	})
	t.Cleanup(d.Kill)
	return d
}

func (d *Dialogue) scan() bool {
	d.t.Helper()
	timer := time.AfterFunc(Patience, func() { _ = d.Process.Kill() })
	more := d.out.Scan()
	if !timer.Stop() {
		d.t.Fatalf("process %d hangs, after saying:\n%s", d.Process.Pid, d.Transcript())
	}
	if more {
		d.said.WriteString(d.out.Text() + "\n")
	}
	return more
}

// Line returns the child's next line.
func (d *Dialogue) Line() string {
	d.t.Helper()
	if !d.scan() {
		d.t.Fatalf("process %d exited with %d, and said no more than:\n%s", d.Process.Pid, d.wait(), d.Transcript())
	}
	return d.out.Text()
}

// Await skips to the next line that contains mark, and returns what follows it there.
func (d *Dialogue) Await(mark string) string {
	d.t.Helper()
	for {
		if _, rest, found := strings.Cut(d.Line(), mark); found {
			return rest
		}
	}
}

// Transcript returns all the lines that have been read from the child.
func (d *Dialogue) Transcript() string { return d.said.String() }

// Expect reads the next line as [fmt.Sscanf] does, and fails the test if it does not
// begin as format says.
func (d *Dialogue) Expect(format string, into ...any) {
	d.t.Helper()
	line := d.Line()
	if _, err := fmt.Sscanf(line, format, into...); err != nil {
		d.t.Fatalf("process %d said %q, want %q: %v", d.Process.Pid, line, format, err)
	}
}

// Say sends the child a line.
func (d *Dialogue) Say(line string) {
	d.t.Helper()
	if _, err := fmt.Fprintln(d.in, line); err != nil {
		d.t.Fatalf("talking to process %d: %v", d.Process.Pid, err)
	}
}

// Finish waits for the child to exit, and returns the lines not yet read and its
// exit code.
func (d *Dialogue) Finish() (rest string, code int) {
	d.t.Helper()
	var lines []string
	for d.scan() {
		lines = append(lines, d.out.Text())
	}
	return strings.Join(lines, "\n"), d.wait()
}

// Succeed is Finish for a child that must exit with 0.
func (d *Dialogue) Succeed() (rest string) {
	d.t.Helper()
	rest, code := d.Finish()
	if code != 0 {
		d.t.Fatalf("process %d exited with %d:\n%s", d.Process.Pid, code, rest)
	}
	return rest
}

// Kill kills the child and reaps it. It is safe to repeat.
func (d *Dialogue) Kill() {
	_ = d.Process.Kill() // fails if it is dead already
	d.wait()
}
