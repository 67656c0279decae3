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
	must(t, s.Process.Kill())
	s.Finish()
	w.hold("k")
}

func TestLostLeaseEndsTheJob(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "helper", "foreground", "helper", "echo")
	s.ready()
	w.evict("k")
	s.wantExit(exitLost)
	s.Finish()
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

func init() {
	systemVerbs["break-away"] = func(args []string) error {
		daemon := attached(args)
		daemon.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_BREAKAWAY_FROM_JOB}
		return daemon.Run()
	}
}

func TestADaemonCanBreakAwayFromTheJob(t *testing.T) {
	w := newWorld(t)
	s := w.run("k", "--", "helper", "break-away", "helper", "echo")
	s.ready()
	w.evict("k")
	s.wantExit(exitLost)
	s.alive()
}
