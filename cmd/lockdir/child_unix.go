//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lockdir/lockdir"
)

const systemShell = "/bin/sh"

// leaseDescriptor is the number from which the command inherits the lease. It
// is clear of 3 to 9, and of the 99, 100 and 200 that scripts are fond of. From 64
// up, Linux would take milliseconds to enlarge the table.
const leaseDescriptor = 47

func shell(script string) []string {
	return []string{cmp.Or(os.Getenv("SHELL"), systemShell), "-c", script}
}

// child is the running command. It stays in this process's group, so that the
// terminal and the shell treat it just as they would without a wrapper.
//
// One goroutine both signals and reaps every child of this process, so a signal
// cannot hit a later process with the same PID.
type child struct {
	pid     int
	family  *family
	witness *witness

	exits      chan os.Signal // SIGCHLD
	resizes    chan os.Signal // SIGWINCH, which must not end the wait for the key
	witnessDue <-chan time.Time

	toldToEnd bool // this process got one of the ending signals
	ended     bool // status or err is set
	status    syscall.WaitStatus
	err       error
}

func (j *job) start(lease *lockdir.Lease, env []string) (*child, error) {
	path, err := lookPath(j.argv[0])
	if err != nil {
		return nil, j.cannotStart(err)
	}
	inherited, err := bequeath(lease)
	defer func() {
		for _, fd := range inherited {
			_ = unix.Close(fd)
		}
	}()
	if err != nil {
		return nil, &outcome{status: exitSystem, cause: fmt.Errorf("cannot hand the lease to the command: %w", err)}
	}
	c := &child{family: newFamily(), exits: make(chan os.Signal, 1), resizes: make(chan os.Signal, 1)}
	signal.Notify(c.exits, syscall.SIGCHLD)
	signal.Notify(c.resizes, syscall.SIGWINCH)
	catchingRareSignals.Wait()
	c.pid, err = spawn(path, j.argv, env)
	if err != nil {
		return nil, j.cannotStart(err)
	}
	_ = lease.HandTo(c.pid) // if that fails, the descriptor still keeps the lease
	// The witness comes after the command, since a signal that only it saw would be lost.
	c.witness = &witness{lease: lease, command: c.pid, descriptor: inherited[0]}
	c.witnessDue = time.After(witnessDelay)
	return c, nil
}

// bequeath returns descriptors of the lease that stay open across exec. Listing
// them for the child instead would close the caller's own, such as 3<file.
func bequeath(lease *lockdir.Lease) (fds []int, err error) {
	files, err := lease.Inheritable()
	for _, f := range files {
		fd, dupErr := duplicateHigh(f)
		if dupErr == nil {
			fds = append(fds, fd)
		}
		err = errors.Join(err, dupErr, f.Close())
	}
	return fds, err
}

// duplicateHigh copies f to the first free number from leaseDescriptor. If the
// limit on open files leaves none there, it takes the highest that is free.
func duplicateHigh(f *os.File) (fd int, err error) {
	for lowest := leaseDescriptor; lowest > unix.Stderr; lowest-- {
		fd, err = unix.FcntlInt(f.Fd(), unix.F_DUPFD, lowest)
		if err == nil {
			break
		}
	}
	return fd, err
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

func (c *child) running() bool { return !c.ended }

// attend deals with one event, unless ctx ends first.
func (c *child) attend(ctx context.Context, signals <-chan os.Signal) {
	select {
	case sig := <-signals:
		c.relay(sig.(syscall.Signal))
	case <-c.resizes:
		c.relay(syscall.SIGWINCH)
	case <-c.exits:
		c.reap()
	case <-c.witnessDue:
		if c.running() {
			c.witness.start()
		}
	case <-ctx.Done():
	}
}

// reap collects every child that has ended. That includes the orphans that fall to
// this process, because it adopts them or because it is PID 1.
func (c *child) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case err != nil && c.running():
			c.ended, c.err = true, err
			return
		case pid <= 0:
			return
		case pid == c.pid && c.running():
			c.ended, c.status = true, status
		case pid == c.witness.pid:
			c.witness.reaped(status)
		}
	}
}

func (c *child) signal(sig syscall.Signal) {
	if c.running() {
		_ = syscall.Kill(c.pid, sig) // it has just ended, or has become another user
	}
}

// relay passes on a signal that this process got, unless the command got it too.
func (c *child) relay(sig syscall.Signal) {
	if slices.Contains(ending, sig) {
		c.toldToEnd = true
		if c.running() && !c.family.adopts {
			c.family.refresh(c) // the command's death will cut the links to its children
		}
	}
	if !c.running() {
		return
	}
	toGroup := c.witness.saw(sig)
	if group, _ := unix.Getpgid(c.pid); !toGroup || group != processGroup() {
		c.signal(sig)
	}
}

// cutShort reports whether the command, which has ended, died of a signal or ended
// after this process was told to.
func (c *child) cutShort(signals <-chan os.Signal) bool {
	for len(signals) > 0 {
		c.relay((<-signals).(syscall.Signal))
	}
	// A signal to the group can end the command before the Go runtime has handed it
	// over here. The witness has it by then.
	short := c.toldToEnd || c.status.Signaled() || c.witness.sawAny(ending)
	c.witness.stop()
	return short
}

// survivor finds a descendant that has not left for a session of its own. Its PID
// is 0 if the system does not tell it.
func (c *child) survivor() (pid int, found bool) {
	c.family.refresh(c)
	c.family.dropDaemons(c)
	if pids := c.family.pids(); len(pids) > 0 {
		return pids[0], true
	}
	return 0, c.family.hasUnlisted(c)
}

// outcome returns how the command ended.
func (c *child) outcome() error {
	switch {
	case c.err != nil:
		return &outcome{status: exitSystem, cause: fmt.Errorf("cannot wait for the command: %w", c.err)}
	case c.status.Signaled():
		return killedBy(c.status.Signal())
	}
	return &outcome{status: c.status.ExitStatus()}
}

func (c *child) close() { c.witness.stop() }
