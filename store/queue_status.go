package store

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Status implements [Store]. It adds what only the queue knows: the requests
// that it keeps back, and the holders that share an entry.
func (q *Queue) Status(ctx context.Context, key string) (Status, error) {
	return q.status(ctx, key, math.MaxInt)
}

// InTheWay returns the holders, and the waiters ahead, that req has to wait for.
// So that it costs little even if thousands of goroutines ask, it looks at no
// more than 100 of this queue's requests in each mode.
func (q *Queue) InTheWay(ctx context.Context, req *Request) (Status, error) {
	st, err := q.status(ctx, req.Key, 100)
	me := req.Party()
	if slices.ContainsFunc(st.Holders, me.same) {
		return Status{}, err
	}
	if i := slices.IndexFunc(st.Waiters, me.same); i >= 0 {
		st.Waiters = st.Waiters[:i]
	} else {
		st.Waiters = slices.DeleteFunc(st.Waiters, func(p Party) bool {
			return req.Mode == Upgrade || p.Mode != Upgrade && byPlace(p, me) > 0
		})
	}
	harmless := func(p Party) bool { return !req.Mode.WaitsFor(p.Mode) }
	return Status{slices.DeleteFunc(st.Holders, harmless), slices.DeleteFunc(st.Waiters, harmless)}, err
}

// same allows for a record that could not be read, which gives no PID.
func (p Party) same(other Party) bool {
	return p.Since.Equal(other.Since) && (p.PID == other.PID || other.PID == 0)
}

func byPlace(a, b Party) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), a.Since.Compare(b.Since)) }

func (q *Queue) status(ctx context.Context, key string, limit int) (Status, error) {
	if err := CheckKey(key); err != nil {
		return Status{}, err
	}
	l := q.enter(key)
	defer q.exit(key, l)
	l.mu.Lock()
	defer l.mu.Unlock()
	st, err := q.store.Status(ctx, key)
	if err != nil {
		return Status{}, err
	}
	return Status{l.expand(st.Holders, limit), l.interleave(st, limit)}, nil
}

// expand replaces each shared entry by the holders that rest on it.
func (l *line) expand(holders []Party, limit int) []Party {
	if len(l.groups) == 0 {
		return holders
	}
	groups := make(map[int64]*group, len(l.groups))
	for _, g := range l.groups {
		groups[int64(g.arrival)] = g
	}
	var all []Party
	for _, p := range holders {
		if g := groups[p.Since.UnixNano()]; g != nil && p.PID == thisProcess().PID {
			all = g.members.appendParties(all, limit)
		} else {
			all = append(all, p)
		}
	}
	return NewStatus(all, nil).Holders
}

// interleave puts the requests that st lacks among its waiters, whose order it
// leaves alone. A store without an order lacks them all.
func (l *line) interleave(st Status, limit int) []Party {
	waiters := st.Waiters
	mine := slices.DeleteFunc(l.placed.appendParties(nil, limit), func(p Party) bool {
		return slices.ContainsFunc(waiters, p.same) || slices.ContainsFunc(st.Holders, p.same)
	})
	for i := range l.lanes {
		mine = l.lanes[i].keptBack.appendParties(mine, limit)
	}
	if len(mine) == 0 {
		return waiters
	}
	slices.SortFunc(mine, byPlace)
	all := make([]Party, 0, len(mine)+len(waiters))
	for _, p := range waiters {
		for len(mine) > 0 && p.Mode != Upgrade && byPlace(mine[0], p) < 0 {
			all, mine = append(all, mine[0]), mine[1:]
		}
		all = append(all, p)
	}
	return append(all, mine...)
}

func (s *members) appendParties(to []Party, limit int) []Party {
	for m := s.first; m != nil && limit > 0; m, limit = m.next, limit-1 {
		to = append(to, m.req.Party())
	}
	return to
}
