package testproc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Dialogue is a child that a test talks to. The test follows its standard output and
// error together. The child's descendants share its input and output, which can so
// outlive it. The methods fail the test if they hang, and are for one goroutine.
type Dialogue struct {
	Process *os.Process
	Input   *os.File

	t      testing.TB
	cmd    *exec.Cmd
	output *os.File
	chunks chan string   // from the output, and closed at its end
	reaped chan struct{} // closed once cmd.ProcessState is set

	said   strings.Builder // the chunks received so far
	read   int             // how much of said the test has been through
	silent bool            // said is complete
	closed bool
}

// Run runs a program that must exit with 0, and returns what it printed.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	return Talk(t, exec.Command(program, args...)).Succeed()
}

// Talk starts cmd on pipes, and closes the dialogue when the test ends.
func Talk(t testing.TB, cmd *exec.Cmd) *Dialogue {
	t.Helper()
	stdin, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
	if err := errors.Join(cmd.Start(), stdin.Close(), stdout.Close()); err != nil {
		t.Fatal(err)
	}
	return Attend(t, cmd, input, output)
}

// Attend is [Talk] for a command that has been started, as on a pseudo-terminal. The
// dialogue owns input and output, which may be the same file.
func Attend(t testing.TB, cmd *exec.Cmd, input, output *os.File) *Dialogue {
	const backlog = 256 // chunks; a child that prints without end must wait for its test
	d := &Dialogue{
		Process: cmd.Process, Input: input, t: t, cmd: cmd, output: output,
		chunks: make(chan string, backlog), reaped: make(chan struct{}),
	}
	go func() {
		defer close(d.reaped)
		_ = cmd.Wait() // ProcessState says the same
	}()
	go func() {
		defer close(d.chunks)
		buf := make([]byte, 4096)
		for {
			n, err := output.Read(buf)
			d.chunks <- string(buf[:n])
			if err != nil { // a terminal's output ends in another error than io.EOF
				return
			}
		}
	}()
	t.Cleanup(d.Close)
	return d
}

// until takes in output until done is true. It asks again after each chunk, at the end
// of the output, and when the child has been reaped.
func (d *Dialogue) until(what string, done func() bool) {
	d.t.Helper()
	hang := time.After(Patience)
	chunks, reaped := d.chunks, d.reaped
	for !done() {
		if chunks == nil && reaped == nil {
			d.t.Fatalf("process %d ended (%v) before %s", d.Process.Pid, d.cmd.ProcessState, what)
		}
		select {
		case chunk, more := <-chunks:
			d.said.WriteString(chunk)
			if !more {
				d.silent, chunks = true, nil
			}
		case <-reaped:
			reaped = nil
		case <-hang:
			d.t.Fatalf("process %d hangs before %s", d.Process.Pid, what)
		}
	}
}

func (d *Dialogue) unread() string { return d.said.String()[d.read:] }

// Line returns the child's next line.
func (d *Dialogue) Line() string {
	d.t.Helper()
	d.until("its next line", func() bool {
		return strings.Contains(d.unread(), "\n") || d.silent && d.unread() != ""
	})
	line, rest, _ := strings.Cut(d.unread(), "\n")
	d.read = d.said.Len() - len(rest)
	return strings.TrimSuffix(line, "\r")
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

// Expect reads the next line as [fmt.Sscanf] does, and fails the test if it does not
// begin as format says.
func (d *Dialogue) Expect(format string, into ...any) {
	d.t.Helper()
	line := d.Line()
	if _, err := fmt.Sscanf(line, format, into...); err != nil {
		d.t.Fatalf("process %d said %q, want %q: %v", d.Process.Pid, line, format, err)
	}
}

// Match skips past the next match of a regular expression, which need not be a whole
// line. It returns the match's last group.
func (d *Dialogue) Match(pattern string) string {
	d.t.Helper()
	re := regexp.MustCompile(pattern)
	d.until("output that matches "+pattern, func() bool { return re.MatchString(d.unread()) })
	text := d.unread()
	at := re.FindStringSubmatchIndex(text)
	d.read += at[1]
	return text[at[len(at)-2]:at[len(at)-1]]
}

// Transcript returns all that has come from the child so far.
func (d *Dialogue) Transcript() string {
	for range len(d.chunks) {
		d.said.WriteString(<-d.chunks)
	}
	return d.said.String()
}

// Type sends the child text as it is.
func (d *Dialogue) Type(text string) {
	d.t.Helper()
	if _, err := d.Input.WriteString(text); err != nil {
		d.t.Fatalf("talking to process %d: %v", d.Process.Pid, err)
	}
}

// Say sends the child a line.
func (d *Dialogue) Say(line string) {
	d.t.Helper()
	d.Type(line + "\n")
}

// Ended reports whether the child has ended.
func (d *Dialogue) Ended() bool {
	select {
	case <-d.reaped:
		return true
	default:
		return false
	}
}

// Wait waits for the child to end, but not for its descendants.
func (d *Dialogue) Wait() *os.ProcessState {
	d.t.Helper()
	d.until("its end", d.Ended)
	return d.cmd.ProcessState
}

// Finish waits for the end of the child, and of the descendants that share its
// output. It returns the lines not yet read, and the exit code: -1 after a signal.
func (d *Dialogue) Finish() (rest string, code int) {
	d.t.Helper()
	d.until("the end of its output", func() bool { return d.silent })
	rest = strings.ReplaceAll(d.unread(), "\r\n", "\n")
	d.read = d.said.Len()
	return strings.TrimSuffix(rest, "\n"), d.Wait().ExitCode()
}

// Succeed is Finish for a child that must exit with 0.
func (d *Dialogue) Succeed() (rest string) {
	d.t.Helper()
	rest, code := d.Finish()
	if code != 0 {
		d.t.Fatalf("process %d exited with %d", d.Process.Pid, code)
	}
	return rest
}

// Kill kills the child and reaps it. It is safe to repeat.
func (d *Dialogue) Kill() {
	d.t.Helper()
	_ = d.Process.Kill() // fails if it is dead already
	d.Wait()
}

// Close kills the child, ends its input, and waits for its descendants to end. If the
// test has failed, it logs what they printed. It is safe to repeat.
func (d *Dialogue) Close() {
	d.t.Helper()
	if d.closed {
		return
	}
	d.closed = true
	defer func() {
		_ = d.output.Close() // it may be the input too
		if d.t.Failed() {
			// A terminal's escape sequences must not act on the reader's.
			text := strings.NewReplacer("\x1b", `\e`, "\r", `\r`).Replace(d.Transcript())
			d.t.Logf("process %d, %q, printed:\n%s", d.Process.Pid, d.cmd.Args, text)
		}
	}()
	_ = d.Process.Kill() // fails if it is dead already
	_ = d.Input.Close()  // the test may have
	d.Finish()
}
