package local

import (
	"container/list"
	"iter"
	"slices"

	"github.com/lockdir/lockdir/internal/wake"
	"github.com/lockdir/lockdir/store"
)

// maxLabels is how many labels the readers of one key show in the store. Each takes an
// entry there, so readers with yet other labels share one entry that has none.
const maxLabels = 8

// line is the requests that want one key in one mode. Each is in one of its lists
// until it fails or is released. Its methods need the queue's mutex.
type line struct {
	queue *Queue
	key   string
	mode  store.Mode

	keptBack list.List // those that only the queue knows of, in order of arrival
	asking   list.List // those that the store has, and that do not hold yet, in order too
	apart    list.List // the same for tries, upgrades and nested requests, which stand in for nobody
	holding  list.List

	// sending says that a request for a slot is on its way to the store. Those go one at
	// a time, so that the store has them in the order of asking. No other mode has two there.
	sending bool

	// hosts has the newest reader with each label that the store shows. In holding,
	// the others with that label follow it.
	hosts []*Request
}

// lacksStandIn reports whether a request that was kept back would have too few
// stand-ins: one, or N for N slots.
func (l *line) lacksStandIn() bool {
	standIns := l.asking.Len()
	// A reader that holds shuts out no other reader, so it stands in for none.
	if l.mode != store.Shared {
		standIns += l.holding.Len()
	}
	return standIns < max(l.mode.Slots(), 1)
}

func (l *line) empty() bool {
	return l.keptBack.Len()+l.asking.Len()+l.apart.Len()+l.holding.Len() == 0
}

// wakeFirst wakes the one request that may wait in the store.
func (l *line) wakeFirst() {
	if first := front(&l.asking); first != nil {
		wake.Send(first.woken)
	}
}

// sendNext takes the first request that lacks a stand-in to the store, and returns it
// still busy. It returns nil if there is none. The request may take over the entry of
// leaving, a holder that is about to release.
func (l *line) sendNext(leaving *Request) *Request {
	for {
		for l.sending {
			l.queue.idle.Wait()
		}
		if l.keptBack.Len() == 0 || !l.lacksStandIn() {
			return nil
		}
		next := front(&l.keptBack)
		next.moveTo(&l.asking)
		next.send(leaving)
		if next.err == nil {
			return next
		}
		// It stands in for nobody now, so the one behind it has to go instead.
		next.stopBeingBusy()
	}
}

// hostFor returns the label that the store is to show for a new reader, and a reader
// whose entry has that label, or nil.
func (l *line) hostFor(label string) (string, *Request) {
	i := l.findHost(label)
	if i < 0 && len(l.hosts) >= maxLabels {
		label = ""
		i = l.findHost(label)
	}
	if i < 0 {
		return label, nil
	}
	return label, l.hosts[i]
}

func (l *line) findHost(label string) int {
	return slices.IndexFunc(l.hosts, func(r *Request) bool { return r.entryLabel == label })
}

// addHost makes a reader that has just joined the holders the host of its label.
func (l *line) addHost(r *Request) {
	i := l.findHost(r.entryLabel)
	if i < 0 {
		l.hosts = append(l.hosts, r)
		return
	}
	l.holding.MoveBefore(r.element, l.hosts[i].element)
	l.hosts[i] = r
}

// removeHost finds another host in place of a holder that is about to leave, if it is one.
func (l *line) removeHost(r *Request) {
	i := slices.Index(l.hosts, r)
	if i < 0 {
		return
	}
	if next := r.element.Next(); next != nil && next.Value.(*Request).entryLabel == r.entryLabel {
		l.hosts[i] = next.Value.(*Request)
	} else {
		l.hosts = slices.Delete(l.hosts, i, i+1)
	}
}

// ungranted yields the requests that do not hold yet.
func (l *line) ungranted() iter.Seq[*Request] { return each(&l.asking, &l.keptBack, &l.apart) }

func each(lists ...*list.List) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for _, requests := range lists {
			for e := requests.Front(); e != nil; e = e.Next() {
				if !yield(e.Value.(*Request)) {
					return
				}
			}
		}
	}
}

func front(requests *list.List) *Request {
	if requests.Len() == 0 {
		return nil
	}
	return requests.Front().Value.(*Request)
}
