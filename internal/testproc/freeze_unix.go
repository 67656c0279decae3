//go:build unix

package testproc

import "golang.org/x/sys/unix"

// Freeze stops the child as Ctrl-Z would, and returns when it has stopped.
func (p *Proc) Freeze() {
	p.t.Helper()
	err := unix.Kill(p.PID, unix.SIGSTOP)
	if err == nil {
		_, err = unix.Wait4(p.PID, new(unix.WaitStatus), unix.WUNTRACED, nil)
	}
	if err != nil {
		p.t.Fatalf("freezing process %d: %v", p.PID, err)
	}
}

// Thaw undoes Freeze.
func (p *Proc) Thaw() {
	p.t.Helper()
	if err := unix.Kill(p.PID, unix.SIGCONT); err != nil {
		p.t.Fatalf("thawing process %d: %v", p.PID, err)
	}
}
