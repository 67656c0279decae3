package keydir

import (
	"context"
	"sync"
	"time"

	"github.com/lockdir/lockdir/internal/marks"
	"github.com/lockdir/lockdir/staleness"
)

// WillWake reports whether holder can be trusted to end a [Watch.SleepOnHolder].
func (f *Files) WillWake(holder *Entry) bool {
	return marks.CanSleep && f.session.marks.Promised(holder.mark)
}

// SleepOnHolder sleeps until holder releases or dies, ctx ends or limit has passed, and
// reports false only for the last. The holder wakes the sleeper directly, at the start of
// its release, which is several times sooner than an event for its files. The sleep takes
// a thread.
func (w *Watch) SleepOnHolder(ctx context.Context, holder *Entry, limit time.Duration) (woken bool) {
	table := w.files.session.marks
	sleep := table.Listen(holder.mark)
	w.files.bell.Want()
	// The mark is read last. A claim that withdraws may link its file again at once, idle,
	// and would slip between the two checks if they came in the other order.
	if w.gone(holder) || w.released(holder) {
		return true
	}

	// A thread that sleeps on a word hears nothing else, so other reasons to wake go
	// through that word too. The mutex keeps a late one out of the marks file, which may
	// be closed once the sleeper has gone on.
	var mu sync.Mutex
	asleep := true
	interrupt := func() {
		mu.Lock()
		defer mu.Unlock()
		if asleep {
			table.Wake(holder.mark)
		}
	}
	w.afterExit(holder, interrupt)
	if w.partial && holder.process.Find() == staleness.Ended {
		return false // It has died just now, or a descendant keeps the key.
	}
	stop := context.AfterFunc(ctx, interrupt)
	defer stop()
	woken = sleep(limit)
	mu.Lock()
	defer mu.Unlock()
	asleep = false
	return woken
}
