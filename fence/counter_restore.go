package fence

import (
	"time"

	"github.com/lockdir/lockdir/fsx"
)

// An old copy that is written over the fence file, as cp restores a backup, keeps
// the file's identity and so its boot word. It gives itself away by its stamp: the
// time of the last draw. The stamp rises, and a draw follows it at once. So a stamp
// that has gone back, or a file that changed long after its stamp, is the work of
// something else. A false alarm, as after chmod, costs a sync and one reservation.

// slack is how long after its stamp a draw may change the file, in microseconds.
const slack = 10_000

// micros returns t as a token would. A clock that is centuries off must not use up
// the tokens.
func micros(t time.Time) uint64 { return uint64(min(max(t.UnixMicro(), 0), int64(MaxToken/2))) }

// skipAhead moves the counter past whatever a later state of the file may have
// given out.
func (w *words) skipAhead() { raise(&w.last, max(w.reserved.Load(), micros(time.Now()))) }

// freshStamp is never behind the file's own time, even if this process's clock is.
func freshStamp(info fsx.Info) uint64 { return max(micros(time.Now()), micros(info.Changed)) }

// vouch renews the stamp, after skipping ahead if the file may be an old copy. If
// trusting, it does not go by the file's time.
func (c *Counter) vouch(w *words, trusting bool) error {
	seen, stamp, now := c.stamp.Load(), w.stamp.Load(), micros(time.Now())
	suspect := stamp < seen
	if idle := now > stamp; !trusting && max(now, stamp)-min(now, stamp) > slack {
		info, err := fsx.Identify(c.file)
		if err != nil {
			return err
		}
		if now = freshStamp(info); idle {
			// A rival that has stamped it meanwhile has changed it, and vouched for it.
			suspect = suspect || micros(info.Changed) > stamp+slack && w.stamp.Load() == stamp
		} else {
			// The clock was set back. Left in the future, the stamp would hide every change.
			suspect = suspect || stamp > now+slack
		}
	}
	if suspect {
		w.skipAhead()
		c.block.Store(firstBlock) // or false alarms would take the counter ahead of the clock
	} else {
		now = max(now, stamp)
	}
	if w.stamp.CompareAndSwap(stamp, now) {
		c.stamp.Store(now)
	}
	return nil
}
