package main

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"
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

// endCommand ends the command of s with the given exit code, once that has a child.
func (w *world) endCommand(s *session, code uint32) {
	w.Helper()
	child := uint32(s.ready())
	list, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	must(w, err)
	defer func() { must(w, windows.CloseHandle(list)) }()
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	must(w, windows.Process32First(list, &entry))
	for entry.ProcessID != child {
		must(w, windows.Process32Next(list, &entry))
	}
	command, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, entry.ParentProcessID)
	must(w, err)
	must(w, errors.Join(windows.TerminateProcess(command, code), windows.CloseHandle(command)))
}

func TestKeyOfAnInterruptedCommandStaysUntilItsDescendantsEnd(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "helper", "foreground", "helper", "echo")
	w.endCommand(s, uint32(windows.STATUS_CONTROL_C_EXIT))
	w.wantKeptForStep(s)
}

func TestADaemonCanBreakAwayFromTheJob(t *testing.T) {
	if os.Getenv("BREAK_AWAY") != "" { // this is the command
		daemon := attached([]string{"helper", "echo"})
		daemon.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_BREAKAWAY_FROM_JOB}
		must(t, daemon.Run())
		return
	}
	w := newWorld(t)
	self, err := os.Executable()
	must(t, err)
	cmd := w.command("lockdir", "run", "k", "--", self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Env, "BREAK_AWAY=1")
	s := w.start(cmd)
	s.ready()
	w.evict("k")
	s.wantExit(exitLost)
	s.alive()
}
