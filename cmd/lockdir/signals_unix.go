//go:build unix

package main

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ending are the signals that tell a job to end.
var ending = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

// notRelayed are the signals that cannot be caught, or that are about this process.
// Those of job control keep their default action, so Ctrl-Z stops the whole group.
var notRelayed = []syscall.Signal{
	syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT,
	syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGXFSZ,
	syscall.SIGURG, syscall.SIGPROF, // the Go runtime uses these
	32, 33, 34, // and leaves these to the C library
}

// relayed returns the signals that are passed on to the command.
func relayed() (signals []syscall.Signal) {
	last := syscall.Signal(31)
	if runtime.GOOS == "linux" {
		last = 64 // only there can Go catch real-time signals
	}
	for sig := syscall.Signal(1); sig <= last; sig++ {
		if !slices.Contains(notRelayed, sig) {
			signals = append(signals, sig)
		}
	}
	return signals
}

// catchingRareSignals is done once catchSignals has taken full effect. Each signal
// costs a round trip to another thread, so most are set up while the key is taken.
var catchingRareSignals sync.WaitGroup

// catchSignals returns the signals that end a wait, which are all that are relayed
// but SIGWINCH. It leaves ignored signals ignored, so that the command inherits that.
func catchSignals() <-chan os.Signal {
	// A shell ignores both of these for a background job, but the Go runtime keeps
	// that only for SIGINT.
	if signal.Ignored(syscall.SIGINT) {
		signal.Ignore(syscall.SIGQUIT)
	}
	signals := make(chan os.Signal, 64)
	catch := func(list []syscall.Signal) {
		for _, sig := range list {
			if sig != syscall.SIGWINCH && !signal.Ignored(sig) {
				signal.Notify(signals, sig)
			}
		}
	}
	catch(ending)
	catch([]syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM})
	catchingRareSignals.Go(func() { catch(relayed()) })
	return signals
}

// killedBy is the outcome of a run that sig ended.
func killedBy(sig syscall.Signal) error {
	return &outcome{status: exitSignalled + int(sig), interrupted: sig == syscall.SIGINT && underShell()}
}

// underShell reports whether Ctrl-C can have come to this process as part of a
// shell's job: it is in the foreground of a terminal, and does not lead the session.
func underShell() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close() //nolint:errcheck // never written
	session, _ := unix.Getsid(0)
	return session != os.Getpid() && canRedraw(tty)
}

func dieOfInterrupt() {
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	time.Sleep(time.Second) // another thread may be the one to take it
}

func processGroup() int {
	group, _ := unix.Getpgid(0) // cannot fail for the caller
	return group
}

// canRedraw reports whether this process is anything but a background job of the
// terminal f.
func canRedraw(f *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err != nil || foreground == processGroup()
}
