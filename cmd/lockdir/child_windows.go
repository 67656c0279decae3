package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/lockdir/lockdir"
)

func shell(script string) []string {
	return []string{cmp.Or(os.Getenv("ComSpec"), "cmd.exe"), "/d", "/s", "/c", script}
}

// child is the running command. It cannot inherit the lease on Windows, so it dies
// with this process instead: both are in a job object that kills its members when
// its one handle closes.
type child struct {
	cmd  *exec.Cmd
	job  windows.Handle
	done chan struct{} // closed when it has ended, and err is set
	err  error

	toldToEnd bool // the console has sent Ctrl-C or the like
	ended     bool // attend has seen done closed
}

func (j *job) start(lease *lockdir.Lease, env []string) (*child, error) {
	path, err := lookPath(j.argv[0])
	if err != nil {
		return nil, j.cannotStart(err)
	}
	c := &child{
		cmd:  &exec.Cmd{Path: path, Args: j.argv, Env: env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr},
		done: make(chan struct{}),
	}
	if j.scripted() {
		// cmd.exe has its own rules: with /s it takes all between the outer quotes as it is.
		c.cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: windows.ComposeCommandLine(j.argv[:len(j.argv)-1]) + ` "` + j.script + `"`}
	}
	if err := c.enterJob(); err != nil {
		return nil, &outcome{status: exitSystem, cause: fmt.Errorf("cannot make a job object for the command: %w", err)}
	}
	if err := c.cmd.Start(); err != nil {
		c.close()
		return nil, j.cannotStart(err)
	}
	_ = lease.HandTo(c.cmd.Process.Pid) // covers the moment in which a killed wrapper's job is being ended
	go func() {
		defer close(c.done)
		c.err = c.cmd.Wait()
	}()
	return c, nil
}

// enterJob puts this very process in the job, so that the command is born in it.
func (c *child) enterJob() (err error) {
	c.job, err = windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	if err := c.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(c.job, windows.CurrentProcess())
}

// jobLimits is a variable of the package, because x/sys takes its address as a
// number, and a stack may move.
var jobLimits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION

// limit sets the job's flags. A process may always ask to be born outside the job,
// which is how a daemon detaches on Windows.
func (c *child) limit(flags uint32) error {
	jobLimits.BasicLimitInformation.LimitFlags = flags | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err := windows.SetInformationJobObject(c.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&jobLimits)), uint32(unsafe.Sizeof(jobLimits)))
	return err
}

// close lets what the command left in the background outlive this process.
func (c *child) close() {
	if err := c.limit(0); err != nil {
		complain(fmt.Errorf("the command's background processes will be killed: %w", err))
	}
}

func (c *child) running() bool { return !c.ended }

// attend waits for one event, unless ctx ends first. It passes no signal on, since
// the console tells every process that is attached to it.
func (c *child) attend(ctx context.Context, signals <-chan os.Signal) {
	var exit <-chan struct{}
	if c.running() {
		exit = c.done
	}
	select {
	case <-signals:
		c.toldToEnd = true
	case <-exit:
		c.ended = true
	case <-ctx.Done():
	}
}

// cutShort reports whether the command, which has ended, was ended by the system or
// after this process was told to end. The system's exit codes for Ctrl-C and for
// crashes are NTSTATUS errors.
func (c *child) cutShort(signals <-chan os.Signal) bool {
	const kindMask, systemError = 0xF000_0000, 0xC000_0000
	code := uint32(c.cmd.ProcessState.ExitCode())
	return c.toldToEnd || len(signals) > 0 || code&kindMask == systemError
}

// survivor finds a descendant that has not broken away from the job.
func (c *child) survivor() (pid int, found bool) {
	if pids := c.members(); len(pids) > 0 {
		return int(pids[0]), true
	}
	return 0, false
}

// jobMembers is a JOBOBJECT_BASIC_PROCESS_ID_LIST, off the stack as jobLimits is.
var jobMembers struct {
	assigned, listed uint32
	pids             [4096]uintptr
}

// members lists the processes in the job, but for this one.
func (c *child) members() []uintptr {
	jobMembers.listed = 0
	// If there are too many, the call fails but lists those that fit.
	_ = windows.QueryInformationJobObject(c.job, windows.JobObjectBasicProcessIdList,
		uintptr(unsafe.Pointer(&jobMembers)), uint32(unsafe.Sizeof(jobMembers)), nil)
	pids := slices.Clone(jobMembers.pids[:jobMembers.listed])
	return slices.DeleteFunc(pids, func(pid uintptr) bool { return pid == uintptr(os.Getpid()) })
}

// terminate ends the command and its descendants at once, as Windows has no SIGTERM,
// and returns when they have gone.
func (c *child) terminate(_ time.Duration, signals <-chan os.Signal) {
	_ = c.cmd.Process.Kill() // even if the job cannot be listed
	// A member may start another before its turn comes, so go round until none is left.
	for pause := shortestPoll; ; pause = min(2*pause, longestPoll) {
		pids := c.members()
		if len(pids) == 0 && !c.running() {
			return
		}
		for _, pid := range pids {
			if member, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, uint32(pid)); err == nil {
				_ = windows.TerminateProcess(member, exitLost) // it has just ended
				_ = windows.CloseHandle(member)
			}
		}
		c.attendFor(context.Background(), pause, signals)
	}
}

// outcome returns how the command ended.
func (c *child) outcome() error {
	if c.cmd.ProcessState == nil {
		return &outcome{status: exitSystem, cause: fmt.Errorf("cannot wait for the command: %w", c.err)}
	}
	return &outcome{status: c.cmd.ProcessState.ExitCode()}
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	return signals
}

func killedBy(sig syscall.Signal) error { return &outcome{status: exitSignalled + int(sig)} }

func dieOfInterrupt() {}

// canRedraw turns on escape sequences for the console f, and reports whether it has them.
func canRedraw(f *os.File) bool {
	var mode uint32
	console := windows.Handle(f.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
