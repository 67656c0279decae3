package lockdir

import (
	"errors"
	"fmt"

	"github.com/lockdir/lockdir/internal/errs"
)

// Abandoned reports whether an earlier writer of the lease's keys ended without releasing,
// so that its work may be half done, and names the latest. A writer is an exclusive or
// upgraded lease, and it ends so if it dies, is broken, panics in [Locker.Do] or calls
// [Lease.Abandon].
//
// Every later lease is told, until a writer has asked, and then been released without a
// loss; under Do, its task must have returned nil too. So a writer that asks must repair,
// and call Abandon if it cannot. Ask while the lease is held. The first answer stands.
//
// In doubt the answer is true: for a process that died as it claimed the key, if the
// directory cannot be read, and on a store of your own that is no store.Recorder. In the
// last two cases the party has no PID, and its label gives the reason.
func (l *Lease) Abandoned() (Party, bool) {
	l.asking.Do(func() { l.abandonedBy.Store(l.findAbandoned()) })
	if writer := l.abandonedBy.Load(); writer != nil {
		return *writer, true
	}
	return Party{}, false
}

func (l *Lease) findAbandoned() (latest *Party) {
	for _, grant := range l.grants {
		writer, found, err := grant.Abandoned()
		if err != nil {
			writer, found = Party{Label: "cannot tell who came before: " + err.Error()}, true
		}
		if found && (latest == nil || writer.Since.After(latest.Since)) {
			latest = &writer
		}
	}
	return latest
}

// Abandon is Release for a writer whose work is unfinished: the next holders'
// [Lease.Abandoned] names it. Whichever of the two is called first counts.
//
// The lease ends in any case. The error is [ErrInvalid] if it is no writer, and
// [errors.ErrUnsupported] on a store of your own that is no store.Recorder. If the disk
// refuses the record, the key stays taken until a later try in the background leaves it.
func (l *Lease) Abandon() error {
	l.mu.Lock()
	writes := l.mode.Writes() || l.upgrade != nil
	l.mu.Unlock()
	err := l.finish(unfinished)
	if !writes {
		cause := fmt.Errorf("%w: only a writer has work to abandon, so the lease was just released", ErrInvalid)
		return errs.Join(&Error{Op: "abandon", Key: l.Key(), Mode: l.mode, Err: cause}, err)
	}
	return err
}

// outcome is how the work under a lease has gone. It matters only for a writer.
type outcome int

const (
	unfinished  outcome = iota // leaves a record of abandoned work
	interrupted                // does so too, where the store keeps records
	givenUp                    // leaves the records as they are
	succeeded                  // clears those that the lease was told of
)

// clearRecords is for a writer that has succeeded, just before it gives up its keys.
func (l *Lease) clearRecords() error {
	if !l.mode.Writes() || l.abandonedBy.Load() == nil {
		return nil
	}
	// If a key or the file is lost, the repair may have overlapped with another's work. The
	// release reports that.
	if l.base != nil && errors.Is(l.base.Verify(), ErrLost) || l.verifyFile() != nil {
		return nil
	}
	for _, grant := range l.grants {
		if grant.Verify() != nil {
			return nil
		}
	}
	for i, grant := range l.grants {
		err := errs.Unless(errors.ErrUnsupported, errs.Unless(ErrLost, grant.Repaired()))
		if err != nil {
			return &Error{Op: "release", Key: l.keys[i], Mode: l.mode, Err: err}
		}
	}
	return nil
}
