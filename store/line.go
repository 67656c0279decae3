package store

import (
	"slices"
	"sync"
)

// maxLabelledReaders is how many entries the readers of one key may have in the
// store before those with yet other labels share one entry without a label.
const maxLabelledReaders = 8

// line is a [Queue]'s requests for one key. Its methods need mu, which is held
// across the store's Ask, Share and Release, since none of those waits.
type line struct {
	queue *Queue
	users int // guarded by queue.mu

	mu      sync.Mutex
	lanes   []lane  // upgrades have none: they pass everybody
	oneLane [1]lane // room for the usual number
	placed  members // those that wait in the store, but for tries and upgrades
	groups  []*group
}

// lane is the requests of one mode.
type lane struct {
	mode     Mode
	keptBack members // in order of arrival
	standIns int     // how many in the store stand in for them
}

// group is the holders that rest on one entry in the store.
type group struct {
	arrival Arrival // the entry's
	mode    Mode
	label   string
	members members
}

// hasRoom reports whether a request would have too few stand-ins.
func (a *lane) hasRoom() bool { return a.standIns < max(a.mode.Slots(), 1) }

// lane returns mode's lane. The pointer is good until the lanes change.
func (l *line) lane(mode Mode) *lane {
	for i := range l.lanes {
		if l.lanes[i].mode == mode {
			return &l.lanes[i]
		}
	}
	if l.lanes == nil {
		l.lanes = l.oneLane[:0]
	}
	l.lanes = slices.DeleteFunc(l.lanes, func(a lane) bool { return a.standIns == 0 && a.keptBack.first == nil })
	l.lanes = append(l.lanes, lane{mode: mode})
	return &l.lanes[len(l.lanes)-1]
}

// add takes on a new request.
func (l *line) add(m *Member) {
	mode := m.req.Mode
	if mode == Upgrade {
		l.send(m, nil)
		return
	}
	lane := l.lane(mode)
	switch first := lane.keptBack.first == nil; {
	case m.req.Try && !first && mode != Shared:
		m.phase, m.err = over, ErrBusy
	case m.req.Try || first && lane.hasRoom():
		l.send(m, nil)
	default:
		m.req.Late, m.sent = true, make(chan struct{})
		lane.keptBack.push(m)
	}
}

// advance sends on the requests of mode's lane that lack a stand-in.
func (l *line) advance(mode Mode) {
	for l.sendNext(mode, nil) {
	}
}

// sendNext sends on one. It may take over the entry of the holder leaving.
func (l *line) sendNext(mode Mode, leaving *Member) bool {
	if mode == Upgrade {
		return false
	}
	lane := l.lane(mode)
	m := lane.keptBack.first
	if m == nil || !lane.hasRoom() {
		return false
	}
	lane.keptBack.remove(m)
	l.send(m, leaving)
	close(m.sent)
	return true
}

// send takes m to the store: onto an entry that is there, or else with Ask.
func (l *line) send(m, host *Member) {
	req := m.req
	req.OnLoss = m.lose
	if base, ok := req.Base.(*Member); ok {
		if base.phase != holding {
			m.phase, m.err = over, ErrLost
			return
		}
		req.Base = base.claim
	}
	if req.Mode == Shared {
		if host = l.reader(req.Label); host == nil && len(l.groups) >= maxLabelledReaders {
			req.Label, m.unlabelled, host = "", true, l.reader("")
		}
	} else if host != nil && host.req.Label != req.Label {
		host = nil
	}
	if host != nil {
		if sharer, ok := host.claim.(Sharer); ok {
			if m.claim = sharer.Share(req); m.claim != nil {
				l.hold(m, l.groupOf(host))
				return
			}
		}
	}
	m.claim, m.err = l.queue.store.Ask(m.ctx, req)
	switch {
	case m.err != nil:
		m.phase = over
	case m.claim.Token() != 0:
		l.hold(m, nil)
	default:
		if m.phase = asking; m.hasPlace() {
			l.count(m, true)
			l.placed.push(m)
		}
	}
}

// reader returns a reader whose entry has the given label, or nil.
func (l *line) reader(label string) *Member {
	for _, g := range slices.Backward(l.groups) {
		if g.mode == Shared && g.label == label {
			return g.members.first
		}
	}
	return nil
}

// groupOf returns the holder m's group, and founds it if need be.
func (l *line) groupOf(m *Member) *group {
	if m.group == nil {
		m.group = &group{arrival: m.req.Arrival, mode: m.req.Mode}
		if !m.unlabelled {
			m.group.label = m.req.Label
		}
		m.group.members.push(m)
		l.groups = append(l.groups, m.group)
	}
	return m.group
}

// hold records m's grant, on g's entry or, if g is nil, on its own.
func (l *line) hold(m *Member, g *group) {
	l.move(m, holding)
	m.ctx = nil
	// A reader that holds shuts out no reader, so it stands in for none.
	l.count(m, m.req.Mode != Shared)
	if g != nil {
		m.group = g
		g.members.push(m)
	} else if _, ok := m.claim.(Sharer); ok && m.req.Mode == Shared {
		l.groupOf(m)
	}
	m.token.Store(uint64(m.claim.Token()))
}

func (m *Member) hasPlace() bool { return m.phase == asking && !m.req.Try && m.req.Mode != Upgrade }

func (l *line) move(m *Member, to phase) {
	if m.hasPlace() {
		l.placed.remove(m)
	}
	m.phase = to
}

// count records whether m is a stand-in.
func (l *line) count(m *Member, standsIn bool) {
	if m.req.Mode == Upgrade || m.counted == standsIn {
		return
	}
	if m.counted = standsIn; standsIn {
		l.lane(m.req.Mode).standIns++
	} else {
		l.lane(m.req.Mode).standIns--
	}
}

// remove takes m out of the line and the store.
func (l *line) remove(m *Member) error {
	was, mode := m.phase, m.req.Mode
	l.move(m, over)
	l.count(m, false)
	if was == keptBack {
		l.lane(mode).keptBack.remove(m)
		l.advance(mode)
		return nil
	}
	// The next goes to the store first, or a later request of another process
	// could slip in between.
	if was == holding {
		l.sendNext(mode, m)
	}
	if g := m.group; g != nil {
		if g.members.remove(m); g.members.first == nil {
			l.groups = slices.DeleteFunc(l.groups, func(other *group) bool { return other == g })
		}
	}
	l.advance(mode)
	return m.claim.Release()
}

// members is a list that a member joins and leaves without an allocation.
type members struct{ first, last *Member }

func (s *members) push(m *Member) {
	if m.prev = s.last; m.prev == nil {
		s.first = m
	} else {
		m.prev.next = m
	}
	s.last = m
}

func (s *members) remove(m *Member) {
	if m.prev == nil {
		s.first = m.next
	} else {
		m.prev.next = m.next
	}
	if m.next == nil {
		s.last = m.prev
	} else {
		m.next.prev = m.prev
	}
	m.prev, m.next = nil, nil
}
