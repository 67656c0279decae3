//go:build unix

package chaos

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/lockdir/lockdir"
)

var errRecord = errors.New("wrong answer from Abandoned")

// The state of the work under a key is one of these two, or else the token of a writer that
// has repaired it, and may not have cleared the record yet.
const (
	whole      = 0
	unfinished = 1 // a writer is inside, or has died there, or has abandoned the key
)

// ledger is the part of the board by which Abandoned is judged.
type ledger struct {
	work       [allKeys]atomic.Uint64
	living     [processes]atomic.Int64 // the workers' PIDs, until the driver kills them
	mayAbandon atomic.Bool

	toldOfWork, toldOfNone, abandons atomic.Int64
}

// lives reports whether pid is a worker that nobody has begun to kill.
func (l *ledger) lives(pid int) bool {
	for i := range l.living {
		if pid != 0 && l.living[i].Load() == int64(pid) {
			return true
		}
	}
	return false
}

// visit is one lease's dealings with the work under its keys.
type visit struct {
	*contender
	lease         *lockdir.Lease
	writes, asked bool
	found         map[int]uint64 // the state of each key at the grant
}

// begin needs the judges' locks. Most leases do not ask, so that records have to outlast them.
func (c *contender) begin(lease *lockdir.Lease, k kind, keys []int) *visit {
	v := &visit{contender: c, lease: lease, writes: k == exclusive || k == upgraded, asked: c.oneIn(3), found: map[int]uint64{}}
	for _, key := range keys {
		v.found[key] = c.work[key].Load()
		if v.writes {
			c.work[key].Store(unfinished)
		}
	}
	if v.asked {
		check(v.judgeAnswer())
	}
	return v
}

func (v *visit) judgeAnswer() error {
	var must, may bool
	for _, state := range v.found {
		must = must || state == unfinished
		may = may || state != whole
	}
	writer, told := v.lease.Abandoned()
	switch {
	case must && !told:
		return fmt.Errorf("%w: false, with the keys in the states %v", errRecord, v.found)
	case must:
		v.toldOfWork.Add(1)
	case !told:
		v.toldOfNone.Add(1)
	// Any killed worker may be named: it may have been claiming or releasing, and the worker
	// without marks takes its idle files for held ones. A party with no time is a failure to look.
	case !may && v.lives(writer.PID), writer.Since.IsZero():
		return fmt.Errorf("%w: it names %v, with the keys in the states %v", errRecord, writer, v.found)
	}
	return nil
}

// end comes before the judges' locks are given up. It returns the call that ends the lease.
func (v *visit) end() (release func() error) {
	if !v.writes {
		return v.lease.Release
	}
	// A key that is used only once would keep its record for good.
	if v.mayAbandon.Load() && !v.hasSpareKey && v.oneIn(20) {
		v.abandons.Add(1)
		return v.lease.Abandon
	}
	token := uint64(v.lease.Token())
	for key, state := range v.found {
		if v.asked && state != whole {
			state = token
		}
		v.work[key].Store(state)
	}
	return func() error {
		err := v.lease.Release()
		for key := range v.found {
			v.work[key].CompareAndSwap(token, whole)
		}
		return err
	}
}
