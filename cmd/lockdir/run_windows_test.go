package main

import (
	"os"
	"testing"
)

var catchable = []os.Signal{os.Interrupt}

// The output ends only when every process that has it has ended, and these wait
// for input that the tests never close.

func TestKilledWrapperTakesItsJobWithIt(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "helper", "foreground", "helper", "echo")
	s.ready()
	must(t, s.cmd.Process.Kill())
	s.await(s.quiet, "the end of the command and its child")
	w.hold("k")
}

func TestLostLeaseEndsTheJob(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "helper", "foreground", "helper", "echo")
	s.ready()
	w.evict("k")
	s.wantExit(exitLost)
	s.await(s.quiet, "the end of the command and its child")
}
