package testproc

import "golang.org/x/sys/windows"

var ntdll = windows.NewLazySystemDLL("ntdll.dll")

// Freeze suspends every thread of the child, as a debugger would.
func (p *Proc) Freeze() {
	p.t.Helper()
	p.control("NtSuspendProcess")
}

// Thaw undoes Freeze.
func (p *Proc) Thaw() {
	p.t.Helper()
	p.control("NtResumeProcess")
}

func (p *Proc) control(call string) {
	p.t.Helper()
	process, err := windows.OpenProcess(windows.PROCESS_SUSPEND_RESUME, false, uint32(p.PID))
	if err == nil {
		if status, _, _ := ntdll.NewProc(call).Call(uintptr(process)); status != 0 {
			err = windows.NTStatus(status)
		}
		_ = windows.CloseHandle(process)
	}
	if err != nil {
		p.t.Fatalf("%s of process %d: %v", call, p.PID, err)
	}
}
