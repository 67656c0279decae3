package storetest

import (
	"context"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

// claimOffers returns what the claims of s can do beyond the bare contract.
func claimOffers(t *testing.T, s store.Store) (offers need) {
	ctx, cancel := context.WithTimeout(t.Context(), testproc.Patience)
	defer cancel()
	claim, err := store.Acquire(ctx, s, store.Request{Key: "probe"})
	if err != nil {
		t.Fatalf("acquiring a free key: %v", err)
	}
	if _, ok := claim.(store.Recorder); ok {
		offers |= recording
	}
	if _, ok := claim.(store.Labeller); ok {
		offers |= labelling
	}
	if err := claim.Release(); err != nil {
		t.Fatalf("releasing a key: %v", err)
	}
	return offers
}

// abandon ends the writer r with its work unfinished, which must let in exactly next.
func (s *scene) abandon(r *request, next ...*request) {
	s.Helper()
	r.released = true
	s.must(r.handle.Abandon())
	s.granted(next...)
}

// told has r ask, and fails unless it is told of the work of writer. Nil stands for nobody.
func (s *scene) told(r, writer *request) *request {
	s.Helper()
	got, err := r.handle.Abandoned()
	s.must(err)
	switch {
	case writer == nil && got != nil:
		s.Fatalf("%v is told of work abandoned by %v, want none", r, got)
	case writer != nil && got == nil:
		s.Fatalf("%v is not told of the work abandoned by %v", r, writer)
	case writer != nil:
		s.lists("writers who abandoned the key", []lockdir.Party{*got}, writer)
	}
	return r
}

// labelled fails unless every party sees one holder, with that label.
func (s *scene) labelled(want string) {
	s.Helper()
	for _, party := range s.parties {
		st, err := party.Status(s.key(mainKey))
		s.must(err)
		if len(st.Holders) != 1 || st.Holders[0].Label != want {
			s.Fatalf("the holders are %v, want one with the label %q", st.Holders, want)
		}
	}
}

var recordScenarios = []scenario{
	{"a release leaves no record", recording, func(s *scene) {
		for _, a := range []ask{exclusive, shared, upgradable, slots(2), exclusive} {
			s.release(s.told(s.holds(a), nil))
		}
	}},
	{"a record lasts until a writer has asked and released", recording, func(s *scene) {
		writer := s.holds(exclusive)
		s.abandon(writer)
		s.inUse()
		s.release(s.told(s.holds(exclusive.on("other")), nil))
		s.admits(exclusive)
		for _, a := range []ask{shared, upgradable, slots(2), exclusive} {
			s.release(s.told(s.holds(a), writer))
		}
		s.told(s.holds(shared), nil)
	}},
	{"a waiter is told of the latest writer to abandon", recording, func(s *scene) {
		first, second := s.holds(exclusive), s.waits(exclusive)
		s.abandon(first, second)
		third := s.waits(shared)
		s.abandon(s.told(second, first), third)
		s.told(third, second)
	}},
	{"an upgrade leaves a record and clears one", recording, func(s *scene) {
		base := s.holds(upgradable)
		writer := s.holds(upgradeOf(base))
		s.abandon(writer)
		s.release(s.told(s.holds(upgradeOf(base)), writer))
		s.told(s.holds(shared), nil)
	}},
	{"a broken writer leaves a record and clears none", recording | breaking, func(s *scene) {
		first := s.holds(exclusive)
		s.abandon(first)
		broken := s.told(s.holds(exclusive), first)
		s.must(s.party(1).Break(s.key(mainKey)))
		s.lost(broken)
		got, err := s.holds(shared).handle.Abandoned()
		s.must(err)
		if got == nil || got.PID != s.party(broken.party).PID {
			s.Fatalf("the key was abandoned by %v, want %v", got, broken)
		}
	}},
	{"a broken reader leaves no record", recording | breaking, func(s *scene) {
		broken := s.holds(shared)
		s.must(s.party(1).Break(s.key(mainKey)))
		s.lost(broken)
		s.told(s.holds(exclusive), nil)
	}},
	{"of the dead only a writer leaves a record", recording | children, func(s *scene) {
		doomed := testproc.Start(s, s.child)
		doomed.Hold(testproc.Ask{Key: s.key("read"), Mode: store.Shared.String()})
		doomed.Hold(testproc.Ask{Key: s.key(mainKey)})
		next := s.waits(exclusive)
		doomed.Kill()
		s.granted(next)
		got, err := next.handle.Abandoned()
		s.must(err)
		if got == nil || got.PID != doomed.PID {
			s.Fatalf("the key was abandoned by %v, want process %d", got, doomed.PID)
		}
		s.told(s.holds(exclusive.on("read")), nil)
	}},
	{"everybody sees a new label", labelling, func(s *scene) {
		holder := s.holds(exclusive)
		for _, text := range []string{"127.0.0.1:80", "two\nlines", ""} {
			s.must(holder.handle.SetLabel(text))
			s.labelled(text)
			s.busy(shared)
		}
	}},
	{"a new label ends with its lease", labelling, func(s *scene) {
		first, second := s.holds(exclusive.by(1)), s.waits(exclusive.by(1))
		s.must(first.handle.SetLabel("first"))
		s.release(first, second)
		s.labelled(label(1))
		s.must(second.handle.SetLabel("second"))
		s.release(second)
		s.holds(exclusive.by(1))
		s.labelled(label(1))
	}},
	{"a broken lease cannot set a label", labelling | breaking, func(s *scene) {
		broken := s.holds(exclusive)
		s.must(s.party(1).Break(s.key(mainKey)))
		next := s.holds(exclusive.by(2))
		s.is(broken.handle.SetLabel("stale"), lockdir.ErrLost)
		s.labelled(label(next.party))
		s.lost(broken)
	}},
}
