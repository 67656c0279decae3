//go:build unix

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
)

const systemShell = "/bin/sh"

// leaseDescriptor is the lowest number at which the command inherits the lease. It
// is clear of 3 to 9, and of the 99, 100 and 200 that scripts are fond of. From 64
// up, Linux would take milliseconds to enlarge the table.
const leaseDescriptor = 47

func shell(script string) []string {
	return []string{cmp.Or(os.Getenv("SHELL"), systemShell), "-c", script}
}

// child is the running command. It stays in this process's group, so that the
// terminal and the shell treat it just as they would without a wrapper.
type child struct {
	pid     int
	witness *witness

	done   chan struct{} // closed when it has ended, and status or err is set
	status syscall.WaitStatus
	err    error
}

func (j *job) start(lease *lockdir.Lease, env []string) (*child, error) {
	path, err := lookPath(j.argv[0])
	if err != nil {
		return nil, j.cannotStart(err)
	}
	inherited, err := bequeath(lease)
	if err != nil {
		err = &outcome{status: exitSystem, cause: fmt.Errorf("cannot hand the lease to the command: %w", err)}
	}
	c := &child{done: make(chan struct{})}
	if err == nil {
		if c.pid, err = spawn(path, j.argv, env); err != nil {
			err = j.cannotStart(err)
		}
	}
	for _, fd := range inherited {
		_ = unix.Close(fd)
	}
	if err != nil {
		return nil, err
	}
	_ = lease.HandTo(c.pid) // if that fails, the descriptor still keeps the lease
	// Not before the command: a signal that only the witness saw would be lost.
	c.witness = startWitness()
	go func() {
		defer close(c.done)
		c.status, c.err = reap(c.pid)
	}()
	return c, nil
}

// bequeath returns descriptors of the lease that stay open across exec. Listing
// them for the child instead would close the caller's own, such as 3<file.
func bequeath(lease *lockdir.Lease) (fds []int, err error) {
	files, err := lease.Inheritable()
	for _, f := range files {
		fd, dupErr := unix.FcntlInt(f.Fd(), unix.F_DUPFD, leaseDescriptor)
		if errors.Is(dupErr, unix.EINVAL) {
			dupErr = unix.EMFILE // the limit is below that number
		}
		if dupErr == nil {
			fds = append(fds, fd)
		}
		err = errors.Join(err, dupErr, f.Close())
	}
	return fds, err
}

// spawn starts a program as execvp(3) would. It goes round os/exec, which spends a
// whole process on probing the kernel.
func spawn(path string, argv, env []string) (pid int, err error) {
	attr := &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}}
	pid, err = syscall.ForkExec(path, argv, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		return syscall.ForkExec(systemShell, append([]string{"sh", "--", path}, argv[1:]...), attr)
	}
	return pid, err
}

func reap(pid int) (status syscall.WaitStatus, err error) {
	for {
		if _, err = syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

func (c *child) running() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

func (c *child) signal(sig syscall.Signal) {
	if c.running() {
		_ = syscall.Kill(c.pid, sig) // it has just ended, or has become another user
	}
}

// relay passes on a signal that this process got, unless the command got it too.
func (c *child) relay(caught os.Signal) {
	sig := caught.(syscall.Signal)
	toGroup := c.witness.saw(sig)
	if group, _ := unix.Getpgid(c.pid); !toGroup || group != processGroup() {
		c.signal(sig)
	}
}

// outcome waits for the command, and returns how it ended.
func (c *child) outcome() error {
	switch <-c.done; {
	case c.err != nil:
		return &outcome{status: exitSystem, cause: fmt.Errorf("cannot wait for the command: %w", c.err)}
	case c.status.Signaled():
		return killedBy(c.status.Signal())
	}
	return &outcome{status: c.status.ExitStatus()}
}

func (c *child) close() { c.witness.stop() }
