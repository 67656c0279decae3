//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
)

const (
	// killsPerPause is how often all requests must come to an end. Otherwise the
	// next kill would hide a hang.
	killsPerPause = 20

	// mostEntries bounds the directory at a pause, however long the run.
	mostEntries = 200
)

// driver runs the workers, and harms them.
type driver struct {
	*board
	t        *testing.T
	random   *rand.Rand
	arena    string
	workload workload
	dirOf    func(worker int) string
	children [processes]*child

	kills, killsInside, stops, largest int
	longestPause                       time.Duration
}

type child struct {
	*testproc.Dialogue
	thawAt time.Time // zero unless it is stopped
}

func (c *child) signal(s syscall.Signal) { _ = c.Process.Signal(s) } // an early end is reported elsewhere

// complaint waits for the child to end.
func (c *child) complaint() error {
	c.Finish()
	return fmt.Errorf("process %d: %v: %s", c.Process.Pid, c.Wait(), c.Transcript())
}

func (d *driver) start(worker int) error {
	text, err := json.Marshal(orders{d.arena, d.dirOf(worker), worker, d.random.Uint64(), d.workload})
	if err != nil {
		return err
	}
	d.children[worker] = &child{Dialogue: testproc.Play(d.t, "worker", string(text))}
	d.living[worker].Store(int64(d.children[worker].Process.Pid))
	return nil
}

// run spreads the kills, and as many stops, evenly over the grants.
func (d *driver) run(grants, kills int) (err error) {
	defer func() {
		for _, c := range d.children {
			if c != nil {
				c.Close()
			}
		}
	}()
	for worker := range processes {
		if err := d.start(worker); err != nil {
			return err
		}
	}
	for turn, turns := 1, 2*kills+1; turn <= turns && err == nil; turn++ {
		due := max(int64(grants)*int64(turn)/int64(turns), d.grants.Load()+1)
		err = d.await("the next grants", func() bool { return d.grants.Load() >= due })
		switch {
		case err != nil:
		case turn == turns:
			err = d.finish()
		case turn%2 == 1:
			d.stop(d.children[d.random.IntN(processes)])
		default:
			err = d.kill(d.random.IntN(processes))
		}
	}
	return err
}

// await polls cond, thaws workers when their time comes, and notices a failure.
func (d *driver) await(what string, cond func() bool) error {
	grants, movedAt := d.grants.Load(), time.Now()
	for ; !cond(); time.Sleep(time.Millisecond) {
		for _, c := range d.children {
			if c.Ended() && !c.Wait().Success() {
				return c.complaint()
			}
			if !c.thawAt.IsZero() && time.Now().After(c.thawAt) {
				c.thawAt = time.Time{}
				c.signal(syscall.SIGCONT)
			}
		}
		if now := d.grants.Load(); now != grants {
			grants, movedAt = now, time.Now()
		} else if time.Since(movedAt) > testproc.Patience {
			return d.hang(what)
		}
	}
	return nil
}

func (d *driver) hang(what string) error {
	err := fmt.Errorf("hang while waiting for %s, with the files %q", what, d.entries())
	for _, c := range d.children {
		c.signal(syscall.SIGCONT)
		c.signal(syscall.SIGQUIT) // prints its stacks
		err = errors.Join(err, c.complaint())
	}
	return err
}

// stop freezes a worker briefly, or now and then for so long that it is passed.
func (d *driver) stop(c *child) {
	span := time.Duration(d.random.Int64N(int64(10 * time.Millisecond)))
	if d.random.IntN(200) == 0 {
		span = 1700 * time.Millisecond
	}
	if c.thawAt.IsZero() {
		c.thawAt = time.Now().Add(span)
	}
	c.signal(syscall.SIGSTOP)
	d.stops++
}

func (d *driver) kill(worker int) error {
	c := d.children[worker]
	d.workers[worker].doomed.Store(true)
	d.living[worker].Store(0)
	c.Kill() // before its input ends, of which it would complain
	c.Close()
	if c.Wait().Exited() || c.Transcript() != "" {
		return c.complaint()
	}
	for key := range allKeys {
		if d.dyingIn(key) {
			d.killsInside++
			break
		}
	}
	d.forget(worker)
	err := d.start(worker)
	d.kills++
	if err == nil && d.kills%killsPerPause == 0 {
		err = d.pause()
		d.paused.Store(false)
	}
	return err
}

// pause lets every request run to its end, and checks what is left.
func (d *driver) pause() error {
	d.paused.Store(true)
	begun := time.Now()
	for worker := range processes {
		if err := d.await("the requests to end", func() bool { return d.workers[worker].active.Load() == 0 }); err != nil {
			return err
		}
	}
	d.longestPause = max(d.longestPause, time.Since(begun))
	entries := d.entries()
	d.largest = max(d.largest, len(entries))
	if len(entries) > mostEntries {
		return fmt.Errorf("files pile up: %q", entries)
	}
	return d.inspect(func(locks *lockdir.Locker) error {
		keys, err := locks.Keys(context.Background())
		if len(keys) > 0 {
			return fmt.Errorf("nobody asks, yet %q are in use, with the files %q", keys, entries)
		}
		return err
	})
}

// finish ends the workers in good order, and checks that a prune leaves nothing.
func (d *driver) finish() error {
	if err := d.pause(); err != nil {
		return err
	}
	d.over.Store(true)
	for _, c := range d.children {
		if err := d.await("the workers to end", func() bool { return c.Ended() && c.Wait().Success() }); err != nil {
			return err
		}
	}
	return d.inspect(func(locks *lockdir.Locker) error {
		err := testproc.PruneAll(context.Background(), locks)
		if left := d.entries(); !slices.Equal(left, []string{"fence", "format", "keys", "marks", "owners"}) {
			return errors.Join(err, fmt.Errorf("left after a prune: %q", left))
		}
		return err
	})
}

func (d *driver) inspect(look func(*lockdir.Locker) error) error {
	locks, err := lockdir.Open(d.dirOf(0))
	if err != nil {
		return err
	}
	return errors.Join(look(locks), locks.Close())
}

func (d *driver) entries() []string { return testproc.Entries(d.dirOf(0)) }
