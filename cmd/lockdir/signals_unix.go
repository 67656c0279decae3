//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// relayed are the signals that end a wait, and are passed on to the command. Those
// of job control keep their default action, so Ctrl-Z stops the whole group.
var relayed = []syscall.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
}

// catchSignals leaves ignored signals ignored, so that the command inherits that.
func catchSignals() <-chan os.Signal {
	// A shell ignores both of these for a background job, but the Go runtime keeps
	// that only for SIGINT.
	if signal.Ignored(syscall.SIGINT) {
		signal.Ignore(syscall.SIGQUIT)
	}
	signals := make(chan os.Signal, 32)
	for _, sig := range relayed {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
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
