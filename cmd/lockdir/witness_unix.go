//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// witness tells a signal that was sent to this process alone from one that went
// to its whole group, and so to the command as well. Nothing in a signal says
// which it is. So an idle shell sits in the group beside them, where nobody has a
// reason to single it out, and reports what it gets.
//
// Whenever there is no witness or no answer, a signal counts as not seen: twice
// is better than never.
type witness struct {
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
	// settle allows for senders that go from one process to the next, as systemd does.
	settle = 10 * time.Millisecond
	// patience bounds the wait for an answer, and how long a report stays valid.
	patience = 2 * time.Second
)

// witnessScript prints the number of each signal, and 0 for each line of input. It
// ends with its input. It must not have the word "lockdir" in it, or "pkill -f
// lockdir" would pass for a signal to the group.
func witnessScript() string {
	var script strings.Builder
	for _, sig := range relayed {
		fmt.Fprintf(&script, "trap 'echo %[1]d; hit=1' %[1]d; ", sig)
	}
	return script.String() + `while hit=; do if read -r line; then echo 0; elif [ -z "$hit" ]; then exit; fi; done`
}

func startWitness() *witness {
	input, question, err := os.Pipe()
	if err != nil {
		return &witness{}
	}
	defer input.Close() //nolint:errcheck // the child's end
	answers, output, err := os.Pipe()
	if err != nil {
		_ = question.Close()
		return &witness{}
	}
	defer output.Close() //nolint:errcheck // the child's end
	w := &witness{question: question, reports: make(chan report, 256)}
	w.pid, _ = syscall.ForkExec(systemShell, []string{"sh", "-c", witnessScript(), "signal-witness"},
		&syscall.ProcAttr{Files: []uintptr{input.Fd(), output.Fd(), output.Fd()}})
	go listen(answers, w.reports)
	return w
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
	return w.take(sig)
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
				w.replace()
				return
			case r.signal == 0:
				return
			}
			w.seen = append(w.seen, r)
		case <-timeout:
			w.replace() // or its late answer would be taken for the next
			return
		}
	}
}

// replace starts a new witness. If a signal killed the old one before it had set
// its traps, that is a report too.
func (w *witness) replace() {
	seen := w.seen
	if status := w.stop(); status.Signaled() {
		seen = append(seen, report{status.Signal(), time.Now()})
	}
	*w = *startWitness()
	w.seen = seen
}

func (w *witness) stop() (status syscall.WaitStatus) {
	if w.pid != 0 {
		_ = syscall.Kill(w.pid, syscall.SIGKILL)
		status, _ = reap(w.pid)
	}
	_ = w.question.Close() // may be nil
	return status
}
