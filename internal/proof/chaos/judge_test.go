//go:build unix

package chaos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

var (
	errOverlap = errors.New("leases overlap")
	errOrder   = errors.New("token out of order")
)

// judge is one goroutine's check on its leases of one key. It shares no code with
// lockdir. A holder takes kernel locks that conflict exactly when the leases do, and
// none of them may be refused:
//
//	exclusive, upgraded  every seat, exclusively
//	shared               every seat, shared
//	upgradable           every seat, shared, and the upgrader's file
//	slots                one seat, exclusively
type judge struct {
	*board
	worker, key    int
	seats          []*os.File
	upgrader, door *os.File
}

func newJudge(arena string, b *board, worker, key int) (*judge, error) {
	var files []*os.File
	seats := slotsOf(key)
	for i := range seats + 2 {
		f, err := os.OpenFile(filepath.Join(arena, fmt.Sprintf("judge-%d-%d", key, i)), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return &judge{b, worker, key, files[:seats], files[seats], files[seats+1]}, nil
}

func flock(how int, files ...*os.File) error {
	for _, f := range files {
		err := unix.Flock(int(f.Fd()), how)
		for errors.Is(err, unix.EINTR) {
			err = unix.Flock(int(f.Fd()), how)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// enter judges a grant. An upgraded one comes on top of its upgradable one.
func (j *judge) enter(k kind, token uint64) error {
	if k != upgraded {
		j.workers[j.worker].inside[j.key].Add(1)
	}
	// A dying process loses its kernel locks one by one, and lockdir's may go
	// before the judge's. Only then is a refusal excused, and only until the reaping.
	for {
		excused := j.dyingIn(j.key)
		err := j.take(k)
		if err == nil {
			return j.record(k, token)
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		if !excused && !j.dyingIn(j.key) {
			return fmt.Errorf("%w: key %d was granted as %v with token %d", errOverlap, j.key, k, token)
		}
		time.Sleep(100 * time.Microsecond)
	}
}

func (j *judge) take(k kind) (err error) {
	switch k {
	case exclusive, upgraded:
		return flock(unix.LOCK_EX|unix.LOCK_NB, j.seats...)
	case upgradable:
		err = flock(unix.LOCK_EX|unix.LOCK_NB, j.upgrader)
	case slotted:
		// One looks for a seat at a time, so seats only come free meanwhile.
		if err := flock(unix.LOCK_EX, j.door); err != nil {
			return err
		}
		return errors.Join(j.takeSeat(), flock(unix.LOCK_UN, j.door))
	}
	return errors.Join(err, flock(unix.LOCK_SH|unix.LOCK_NB, j.seats...))
}

func (j *judge) takeSeat() error {
	for i, seat := range j.seats {
		err := flock(unix.LOCK_EX|unix.LOCK_NB, seat)
		if err == nil && i == poolSlots-1 {
			j.poolFull.Add(1)
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
	}
	return unix.EWOULDBLOCK
}

// ordered reports whether a lease's token must exceed that of one which entered
// earlier. An upgrade's must also exceed that of the lease under it.
func ordered(earlier, later kind) bool {
	switch [2]kind{earlier, later} {
	case [2]kind{shared, shared}, [2]kind{shared, upgradable}, [2]kind{upgradable, shared}, [2]kind{slotted, slotted}:
		return false
	}
	return true
}

// record needs the kernel locks, which keep out all whose entries it reads.
func (j *judge) record(k kind, token uint64) error {
	highest := &j.highest[j.key]
	for earlier := range kinds {
		if last := highest[earlier].Load(); ordered(earlier, k) && token <= last {
			return fmt.Errorf("%w: key %d was granted as %v with %d, after %v with %d", errOrder, j.key, k, token, earlier, last)
		}
	}
	for {
		last := highest[k].Load()
		raised := highest[k].CompareAndSwap(last, max(last, token))
		if raised {
			return nil
		}
	}
}

// leave comes before the release.
func (j *judge) leave(k kind) error {
	if k == upgraded {
		return flock(unix.LOCK_SH|unix.LOCK_NB, j.seats...)
	}
	defer j.workers[j.worker].inside[j.key].Add(-1)
	return errors.Join(flock(unix.LOCK_UN, j.seats...), flock(unix.LOCK_UN, j.upgrader))
}
