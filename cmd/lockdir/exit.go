package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/typed"
)

// Exit statuses: those of sysexits.h, and then the shell's.
const (
	exitUsage      = 64
	exitLost       = 69
	exitDeadlock   = 70
	exitSystem     = 71
	exitIO         = 74
	exitBusy       = 75
	exitPermission = 77
	exitUnsuitable = 78

	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128 // plus the signal's number
)

// outcome is an error that sets the exit status.
type outcome struct {
	status int
	cause  error // nil if there is nothing to say

	// advice is lines to print after the cause. They are safe for a terminal.
	advice []string

	// interrupted asks to end by SIGINT. A shell leaves its loop or script after
	// Ctrl-C only if the job died of it, and not if that exited with 130.
	interrupted bool
}

func (o *outcome) Error() string {
	if o.cause == nil {
		return fmt.Sprintf("exit status %d", o.status)
	}
	return o.cause.Error()
}

func usage(format string, args ...any) error {
	return &outcome{status: exitUsage, cause: fmt.Errorf(format, args...)}
}

// action makes a cobra RunE whose errors all have an exit status. That leaves
// those without one to cobra, which finds only mistakes of usage.
func action(do func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := do(cmd, args)
		if _, settled := errors.AsType[*outcome](err); settled || err == nil {
			return err
		}
		return &outcome{status: statusOf(err), cause: err}
	}
}

func statusOf(err error) int {
	_, refusedDir := errors.AsType[*typed.DirError](err)
	switch {
	case errors.Is(err, lockdir.ErrInvalid):
		return exitUsage
	case errors.Is(err, lockdir.ErrLost):
		return exitLost
	case errors.Is(err, lockdir.ErrDeadlock):
		return exitDeadlock
	case refusedDir, errors.Is(err, lockdir.ErrFormat), errors.Is(err, lockdir.ErrNetwork),
		errors.Is(err, lockdir.ErrNoLocks), errors.Is(err, lockdir.ErrNoLinks):
		// This comes first because Linux reports a lack of hard links as EPERM.
		return exitUnsuitable
	case errors.Is(err, fs.ErrPermission):
		return exitPermission
	}
	return exitIO
}

// exit reports err, and ends the process.
func exit(cmd *cobra.Command, err error) {
	if err == nil {
		os.Exit(0)
	}
	o, ok := errors.AsType[*outcome](err)
	if !ok {
		// Cobra sets its suggestions out on several lines.
		o = &outcome{status: exitUsage, cause: errors.New(strings.Join(strings.Fields(err.Error()), " "))}
	}
	if o.cause != nil {
		complain(o.cause)
		for _, line := range o.advice {
			say("%s\n", line)
		}
		if o.status == exitUsage && !errors.Is(o.cause, lockdir.ErrBusy) { // -E can be 64 too
			if !cmd.HasParent() {
				say("To run a command under a lock: lockdir run KEY -- COMMAND\n")
			}
			say("Try '%s --help'.\n", cmd.CommandPath())
		}
	}
	if o.interrupted {
		dieOfInterrupt()
	}
	os.Exit(o.status)
}

const prefix = "lockdir: "

// catchSIGPIPE makes a write to a closed pipe merely fail. The signal is caught and
// not ignored, so that the command gets its default action.
var catchSIGPIPE = sync.OnceFunc(func() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) })

// say writes to stderr, if anybody still reads that.
func say(format string, args ...any) {
	catchSIGPIPE() // only now, so that a silent run pays nothing
	fmt.Fprintf(os.Stderr, format, args...)
}

func complain(err error) {
	say("%s\n", prefix+escape(strings.TrimPrefix(err.Error(), prefix)))
}
