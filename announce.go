package lockdir

import (
	"context"
	"io"

	"github.com/lockdir/lockdir/internal/local"
	"github.com/lockdir/lockdir/internal/progress"
)

// Announce tells w of a wait that lasts a second or more, as the lockdir command does:
// in a line whenever the request's place or the holders change, or an [AlsoFlock] file
// is what blocks, and in a last one at the grant.
//
//	lockdir: waiting 1s for "db", place 1 in the queue: held by pid 4211 (backup, exclusive, 2m4s)
//	lockdir: got "db" after 12s
//
// Each line is one call of Write, from another goroutine, and the requests that share
// this Option value take turns. Errors of w are ignored. If it blocks, the request
// returns a quarter of a second late, without waiting for that call. A nil w turns
// the option off.
func Announce(w io.Writer) Option {
	var out *progress.Output
	if w != nil {
		out = progress.NewOutput(w)
	}
	return func(o *options) { o.Announce = out }
}

// announce says how to find out where the request waits from now on.
func (r *request) announce(look func() *progress.Standing) {
	if r.Announce == nil {
		return
	}
	if r.announcer == nil {
		r.announcer = r.Announce.Start(r.keys, r.waitsAt)
	}
	r.announcer.Follow(look)
}

// announceKey announces the wait for one key.
func (r *request) announceKey(ctx context.Context, key string, asked *local.Request) {
	r.announce(func() *progress.Standing {
		st, err := asked.InTheWay(ctx)
		if err != nil || st.Idle() {
			return nil // If the error matters, the wait itself fails.
		}
		return &progress.Standing{Key: key, Place: len(st.Waiters) + 1, Holders: st.Holders, Crowd: len(st.Waiters) + len(st.Holders)}
	})
}
