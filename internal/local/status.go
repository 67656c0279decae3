package local

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lockdir/lockdir/internal/seam"
	"github.com/lockdir/lockdir/store"
)

// Status returns the store's status of key, with what only the queue knows: the
// requests that it keeps back, and the holders that share an entry.
func (q *Queue) Status(ctx context.Context, key string) (store.Status, error) {
	return q.status(ctx, key, math.MaxInt)
}

// status shows at most limit of each line's holders, and as many of its waiters.
//
// The queue's part is read first, and the store's after it, so that a slow store holds
// up nobody. If the two differ, the store is right about who holds.
func (q *Queue) status(ctx context.Context, key string, limit int) (store.Status, error) {
	if err := store.CheckKey(key); err != nil {
		return store.Status{}, err
	}
	byEntry, waiters := q.parties(key, limit)
	st, err := q.store.Status(ctx, key)
	if err != nil {
		return store.Status{}, err
	}
	return store.Status{Holders: expand(st.Holders, byEntry), Waiters: interleave(st, waiters)}, nil
}

// parties returns the queue's own holders, by the entry on which they rest, and its waiters.
func (q *Queue) parties(key string, limit int) (byEntry map[store.Arrival][]store.Party, waiters []store.Party) {
	q.mu.Lock()
	defer q.mu.Unlock()
	byEntry = map[store.Arrival][]store.Party{}
	for _, l := range q.keys[key] {
		holders, waiting := 0, 0
		for r := range each(&l.holding, &l.asking, &l.keptBack) {
			switch {
			case r.granted != 0 && holders < limit:
				byEntry[r.entry] = append(byEntry[r.entry], r.holder())
				holders++
			case r.granted == 0 && r.woken != nil:
				waiters = append(waiters, r.req.Party())
				waiting++
			}
			if waiting == limit {
				break
			}
		}
	}
	return byEntry, waiters
}

// holder describes r, which the store has granted.
func (r *Request) holder() store.Party {
	p := r.req.Party()
	if r.grantedAt != 0 {
		p.Granted = r.grantedAt.Time()
	}
	return p
}

// expand replaces each of the queue's own entries by the holders that rest on it.
func expand(holders []store.Party, byEntry map[store.Arrival][]store.Party) []store.Party {
	var all []store.Party
	for _, p := range holders {
		resting := byEntry[store.Arrival(p.Since.UnixNano())]
		if len(resting) > 0 && resting[0].PID == p.PID {
			all = append(all, resting...)
		} else {
			all = append(all, p)
		}
	}
	return store.NewStatus(all, nil).Holders
}

// interleave puts those of mine that st lacks among its waiters, whose order it leaves
// alone. A store without an order lacks them all.
func interleave(st store.Status, mine []store.Party) []store.Party {
	if len(mine) == 0 {
		return st.Waiters
	}
	shown := map[int64]store.Party{}
	for _, p := range slices.Concat(st.Holders, st.Waiters) {
		shown[p.Since.UnixNano()] = p
	}
	mine = slices.DeleteFunc(mine, func(p store.Party) bool { return same(p, shown[p.Since.UnixNano()]) })
	slices.SortFunc(mine, byPlace)
	var all []store.Party
	for _, p := range st.Waiters {
		for len(mine) > 0 && p.Mode != store.Upgrade && byPlace(mine[0], p) < 0 {
			all, mine = append(all, mine[0]), mine[1:]
		}
		all = append(all, p)
	}
	return append(all, mine...)
}

// same allows for a record that could not be read, which shows no PID.
func same(mine, shown store.Party) bool {
	return mine.Since.Equal(shown.Since) && (mine.PID == shown.PID || shown.PID == 0)
}

func byPlace(a, b store.Party) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), a.Since.Compare(b.Since))
}

// look is one status, which may serve many requests.
type look struct {
	done   chan struct{} // closed once status and err are set
	status store.Status
	err    error
}

// InTheWay returns the holders, and the waiters ahead, that r has to wait for.
//
// It costs little even if thousands of goroutines ask. It shows no more than 100 of
// the queue's own requests in each mode, and all the requests that have given up by
// the time that it looks share that look.
func (r *Request) InTheWay(ctx context.Context) (store.Status, error) {
	const most = 100
	l, mine := r.joinLook()
	if mine {
		l.status, l.err = r.queue.status(ctx, r.req.Key, most)
		close(l.done)
	}
	<-l.done
	seam.Woken()
	return inTheWay(l.status, r.req.Party()), l.err
}

// joinLook returns the look that serves r, and whether it is for the caller to make.
func (r *Request) joinLook() (l *look, mine bool) {
	r.queue.mu.Lock()
	defer r.queue.mu.Unlock()
	if r.look != nil {
		return r.look, false
	}
	l = &look{done: make(chan struct{})}
	if r.token != 0 || !r.gaveUp() {
		return l, true
	}
	for _, line := range r.queue.keys[r.req.Key] {
		for other := range line.ungranted() {
			if other.look == nil && other.gaveUp() {
				other.look = l
			}
		}
	}
	return l, true
}

// inTheWay picks from st those that keep me waiting.
func inTheWay(st store.Status, me store.Party) (found store.Status) {
	isMe := func(p store.Party) bool { return same(me, p) }
	if slices.ContainsFunc(st.Holders, isMe) {
		return found
	}
	for _, p := range st.Holders {
		if me.Mode.WaitsFor(p.Mode) {
			found.Holders = append(found.Holders, p)
		}
	}
	position := slices.IndexFunc(st.Waiters, isMe)
	for i, p := range st.Waiters {
		ahead := i < position
		if position < 0 {
			ahead = me.Mode != store.Upgrade && (p.Mode == store.Upgrade || byPlace(p, me) <= 0)
		}
		if ahead && me.Mode.WaitsFor(p.Mode) {
			found.Waiters = append(found.Waiters, p)
		}
	}
	return found
}
