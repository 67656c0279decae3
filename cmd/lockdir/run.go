package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/progress"
)

func newRun(dir *directory) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] KEY [--] COMMAND...",
		Short: "Run a command under a lock",
		Long: `Wait until KEY is held, run the command, and release the key when it ends. The
command finds its fencing token in $LOCKDIR_TOKEN.

The "--" may be left out, unless the command has a "--" of its own. For several keys,
write -k before each, in any order. -k also takes a key that looks like a path.

The exit status is the command's, or 128 plus the signal that killed it, or:
  64  wrong usage                   75  busy (see -E)
  69  the lease was lost            77  no permission for the directory
  70  a deadlock                    78  the directory is unsuitable
  71  a system error                126 the command cannot be run
  74  an error in the directory     127 the command was not found`,
		Example: `  lockdir run backup -- rsync -a src/ dst/      # wait for your turn
  lockdir run -n -E 0 report -- ./report.sh     # from cron: skip if it still runs
  lockdir run -w 2m -k db -k cache -- ./migrate # two keys, or give up
  lockdir run --slots 4 build -- make           # four at a time
  lockdir run -s index -c 'grep -c x index.txt' # one reader of many`,
		DisableFlagsInUseLine: true,
		DisableFlagParsing:    true, // job.read needs the words as they were typed
	}
	j := declare(cmd.Flags())
	completeRun(cmd, dir)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		err := j.read(cmd.Flags(), args)
		if cmd.Flags().Changed("help") {
			return cmd.Help()
		}
		if err != nil {
			return err
		}
		signals := catchSignals()
		return dir.with(func(locks *lockdir.Locker) error { return j.run(cmd.Context(), locks, signals) })
	})
	return cmd
}

func (j *job) run(ctx context.Context, locks *lockdir.Locker, signals <-chan os.Signal) error {
	asked := time.Now()
	lease, err := j.acquire(ctx, locks, signals)
	if err != nil {
		return j.refused(err)
	}
	env := environ("LOCKDIR_TOKEN="+lease.Token().String(), runsSetting(asked))
	ended := j.supervise(lease, env, signals)
	switch err := lease.Release(); {
	case errors.Is(err, lockdir.ErrLost):
		return fmt.Errorf("%s: %w while the command ran: it was broken, or its files were deleted", j.names(), lockdir.ErrLost)
	case err != nil:
		complain(err) // the work is done, and the key is free once this process has gone
	}
	return ended
}

// refused is the result of a run that did not get its keys.
func (j *job) refused(err error) error {
	if !errors.Is(err, lockdir.ErrBusy) {
		return err
	}
	if j.quiet {
		err = nil
	}
	return &outcome{status: int(j.busyStatus), cause: err}
}

// names names the keys in a message.
func (j *job) names() string { return progress.Names(j.keys) }

// acquire waits for the keys, or for a signal.
func (j *job) acquire(ctx context.Context, locks *lockdir.Locker, signals <-chan os.Signal) (*lockdir.Lease, error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	report := newWaitReport(locks, j.keys)
	caught := make(chan os.Signal, 1)
	go func() {
		defer close(caught)
		var tick <-chan time.Time
		if !j.quiet {
			tick = time.Tick(progress.Interval)
		}
		for {
			select {
			case <-tick:
				report.update(waiting)
			case sig := <-signals:
				caught <- sig
				stop()
				return
			case <-waiting.Done():
				return
			}
		}
	}()
	lease, err := locks.AcquireAll(waiting, j.keys, j.options()...)
	stop()
	sig := <-caught
	if sig == nil && len(signals) > 0 {
		sig = <-signals
	}
	if sig == nil {
		report.finish(err == nil)
		return lease, err
	}
	report.finish(false)
	if err == nil {
		_ = lease.Release() // nothing was done under it
	}
	return nil, killedBy(sig.(syscall.Signal))
}

// cannotStart explains why the command did not start.
func (j *job) cannotStart(err error) error {
	status := exitCannotRun
	if errors.Is(err, exec.ErrNotFound) && fileInPath(j.argv[0]) {
		err = fs.ErrPermission
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = exitNotFound
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // each layer repeats the name
	}
	err = fmt.Errorf("cannot run %s: %w", brief(j.argv[0]), err)
	switch {
	case j.scripted() || status != exitNotFound:
	case strings.ContainsAny(j.argv[0], " \t\n;|&<>="):
		err = fmt.Errorf("%w (if that is a line for the shell, use -c)", err)
	case slices.Contains(j.argv, "-c"):
		err = fmt.Errorf("%w (if that is a second key, put -k before it)", err)
	}
	return &outcome{status: status, cause: err}
}

// fileInPath reports whether PATH has a file of that name, executable or not.
func fileInPath(name string) bool {
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && !info.IsDir()
	})
}

// environ returns this process's environment with some NAME=value settings changed.
func environ(settings ...string) []string {
	env := os.Environ()
	for _, setting := range settings {
		name := setting[:strings.IndexByte(setting, '=')+1]
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name) })
	}
	return append(env, settings...)
}
