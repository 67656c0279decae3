//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/procstat"
)

// witness tells a signal that was sent to this process alone from one that went
// to its whole group, and so to the command as well. Nothing in a signal says
// which it is. So an idle shell sits in the group beside them, where nobody has a
// reason to single it out, and reports what it gets.
//
// Whenever there is no witness or no answer, a signal counts as not seen: twice
// is better than never.
//
// The witness also inherits the lease, to keep it for the command if this process is
// killed. See keeperScript.
type witness struct {
	lease      *lockdir.Lease
	command    int // its PID
	descriptor int // at which the command inherited the lease

	pid      int // 0 if there is none
	question *os.File
	reports  chan report
	seen     []report // and not yet matched with a signal of this process
}

// report is a signal that the witness got, or with signal 0 the answer "that is all".
type report struct {
	signal syscall.Signal
	at     time.Time
}

const (
	// witnessDelay spares a command that exits at once the cost of a second process.
	witnessDelay = 2 * time.Millisecond
	// settle allows for senders that go from one process to the next, as systemd does.
	settle = 10 * time.Millisecond
	// patience bounds the wait for an answer, and how long a report stays valid.
	patience = 2 * time.Second
)

// witnessScript prints the number of each signal, and 0 for each line of input, until
// its input ends.
func witnessScript() string {
	var numbers strings.Builder
	for _, sig := range relayed() {
		fmt.Fprintf(&numbers, " %d", sig)
	}
	return `trap '' PIPE; for n in` + numbers.String() + `; do trap "echo $n; hit=1" $n; done; ` +
		`while hit=; do if read -r line; then echo 0; elif [ -z "$hit" ]; then break; fi; done; `
}

// keeperScript is what the witness runs if this process is killed. It lasts for as
// long as the command does, which may have closed its descriptor, as ssh does. The
// command's PID is in the lease's record too, but means nothing to a rival on the
// BSDs, without /proc or in another PID namespace. The witness's descriptor keeps
// all of those out, and cannot outlive a reboot as a bare PID would.
func (w *witness) keeperScript() string {
	const pause = `sleep 0.1 || sleep 1`
	if procstat.Usable() {
		// A command that still has the descriptor needs no keeper, and a zombie is dead.
		return fmt.Sprintf(`[ -e /proc/%[1]d/fd/%[2]d ] || while read -r stat </proc/%[1]d/stat; do `+
			`case ${stat##*') '} in Z*) exit; esac; %[3]s; done`, w.command, w.descriptor, pause)
	}
	// A command that has become another user exists, though it may not be signalled.
	return fmt.Sprintf(`while :; do case $(kill -0 %d 2>&1) in ''|*permitted*) %s;; *) exit; esac; done`, w.command, pause)
}

// start starts the shell, unless it runs. If that fails, there is no witness.
func (w *witness) start() {
	if w.pid != 0 {
		return
	}
	input, question, err := os.Pipe()
	if err != nil {
		return
	}
	defer input.Close() //nolint:errcheck // the child's end
	answers, output, err := os.Pipe()
	if err != nil {
		_ = question.Close()
		return
	}
	defer output.Close() //nolint:errcheck // the child's end
	files := []uintptr{input.Fd(), output.Fd(), output.Fd()}
	inherited, _ := w.lease.Inheritable() // a lost lease needs no keeper
	for _, f := range inherited {
		defer f.Close() //nolint:errcheck // the child's copy
		files = append(files, f.Fd())
	}
	// The script is kept off the command line, or "pkill -f" with one of its words
	// would pass for a signal to the group.
	pid, err := syscall.ForkExec(systemShell, []string{"sh", "-c", `eval "$S"`, "signal-witness"},
		&syscall.ProcAttr{Env: []string{"S=" + witnessScript() + w.keeperScript()}, Files: files})
	if err != nil {
		_, _ = question.Close(), answers.Close()
		return
	}
	w.pid, w.question, w.reports = pid, question, make(chan report, 256)
	go listen(answers, w.reports)
}

func listen(answers *os.File, reports chan<- report) {
	defer close(reports)
	defer answers.Close() //nolint:errcheck // only read
	for lines := bufio.NewScanner(answers); lines.Scan(); {
		if n, err := strconv.Atoi(lines.Text()); err == nil {
			reports <- report{syscall.Signal(n), time.Now()}
		}
	}
}

// saw reports whether the witness got sig just now. Each time that it did counts once.
func (w *witness) saw(sig syscall.Signal) bool {
	if w.take(sig) {
		return true
	}
	time.Sleep(settle)
	w.ask()
	w.start() // for the next signal, if it has died or was never started
	return w.take(sig)
}

// sawAny reports whether the witness got one of signals, and saw has not counted that.
func (w *witness) sawAny(signals []syscall.Signal) bool {
	w.ask()
	return slices.ContainsFunc(w.seen, func(r report) bool { return slices.Contains(signals, r.signal) })
}

func (w *witness) take(sig syscall.Signal) bool {
	w.seen = slices.DeleteFunc(w.seen, func(r report) bool { return time.Since(r.at) > patience })
	i := slices.IndexFunc(w.seen, func(r report) bool { return r.signal == sig })
	if i >= 0 {
		w.seen = slices.Delete(w.seen, i, i+1)
	}
	return i >= 0
}

// ask collects all that the witness has seen so far.
func (w *witness) ask() {
	if w.pid == 0 {
		return
	}
	_ = syscall.Kill(w.pid, syscall.SIGCONT) // it may have been stopped with the group
	_, _ = w.question.WriteString("\n")      // if it is dead, its reports end
	for timeout := time.After(patience / 2); ; {
		select {
		case r, alive := <-w.reports:
			switch {
			case !alive:
				w.stop()
				return
			case r.signal == 0:
				return
			}
			w.seen = append(w.seen, r)
		case <-timeout:
			w.stop() // or its late answer would be taken for the next
			return
		}
	}
}

// stop ends the shell, if it runs.
func (w *witness) stop() {
	if w.pid == 0 {
		return
	}
	_ = syscall.Kill(w.pid, syscall.SIGKILL)
	for {
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(w.pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			w.reaped(status)
			return
		}
	}
}

// reaped notes the shell's end. If a signal killed it before it had set its traps,
// that is a report too.
func (w *witness) reaped(status syscall.WaitStatus) {
	if status.Signaled() {
		w.seen = append(w.seen, report{status.Signal(), time.Now()})
	}
	w.pid = 0
	_ = w.question.Close()
}
