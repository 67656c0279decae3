// Package storetest is the conformance suite for a [store.Store]. The memory,
// lockfile and ticketqueue stores pass it, and one call runs it on yours:
//
//	func TestMyStore(t *testing.T) {
//		storetest.Run(t, storetest.Config{
//			Open: func(dir string) (store.Store, error) { return mystore.New(), nil },
//		})
//	}
//
// It drives the store through [lockdir.New], as a program would, and needs no
// TestMain. It checks every mode, upgrades, both queue orders, giving up, several
// keys at once, tokens, Status and Keys, and Break if the store is a
// [store.Breaker]. If its claims are a [store.Recorder] or a [store.Labeller], it checks
// those too. It never asserts on speed: a step fails as a hang after a minute.
package storetest

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/store"
)

// Config describes the store under test.
type Config struct {
	// Open returns a store on the locks that dir stands for. The directory exists
	// and starts empty: keep files in it, use its path as a namespace, or ignore
	// it. A store that is an [io.Closer] is closed after use.
	Open func(dir string) (store.Store, error)

	// Unordered says that the store keeps no queue. The scenarios about order are
	// left out, and Status need show no waiter but an upgrade.
	Unordered bool

	// AcrossProcesses says that all stores opened on one dir share their locks, in
	// whichever process, and that a killed process loses its own. Without it, Open
	// is called once for each dir.
	//
	// The children are the test binary, running the calling test alone, with no
	// other flags. What that test does before [Run] they do too, and they are
	// killed without running its clean-ups.
	AcrossProcesses bool
}

// Run checks the store in subtests of t, and returns when they have finished. Each
// scenario runs among the goroutines of one Locker, among several Lockers of this
// process, and, if the store reaches that far, among child processes.
func Run(t *testing.T, c Config) {
	t.Helper()
	if c.Open == nil {
		t.Fatal("storetest: Config.Open is nil")
	}
	t.Run("one Locker", func(t *testing.T) { c.run(t, oneLocker) })
	t.Run("several Lockers", func(t *testing.T) { c.run(t, severalLockers) })
	if c.AcrossProcesses {
		t.Run("processes", func(t *testing.T) {
			testproc.Serve(c.openInChild) // a child gets no further
			c.run(t, processes)
		})
	}
}

// reach is how far apart the parties of a scenario are.
type reach int

const (
	oneLocker reach = iota
	severalLockers
	processes
)

// need is what a scenario asks of a store beyond the bare contract.
type need int

const (
	order need = 1 << iota
	writersFirst
	breaking
	children
	recording
	labelling
)

type scenario struct {
	name  string
	needs need
	play  func(*scene)
}

func (c Config) run(t *testing.T, r reach) {
	all := slices.Concat(modeScenarios(), upgradeScenarios, askingScenarios, callerScenarios, statusScenarios, raceScenarios, contractScenarios, recordScenarios)
	for _, ranked := range []bool{false, true} {
		if ranked && c.Unordered {
			break
		}
		stage := c.newStage(t, r, ranked)
		for _, sc := range all {
			if sc.needs&^stage.offers == 0 && (sc.needs&writersFirst != 0) == ranked {
				t.Run(sc.name, func(t *testing.T) { sc.play(stage.newScene(t)) })
			}
		}
	}
}

// stage is the Lockers that scenarios use in turn, each on keys of its own.
// Children cost too much to start anew for each.
type stage struct {
	running *running
	offers  need
	store   store.Store     // behind local
	local   *lockdir.Locker // for what needs the caller's own context or closure
	parties []*testproc.Proc
	child   testproc.Config
	scenes  int
}

// running lets the parties report to the scenario that is using them.
type running struct{ testing.TB }

func (c Config) newStage(t *testing.T, r reach, ranked bool) *stage {
	const parties = 3
	st := &stage{running: &running{t}}
	st.child = testproc.Config{Dir: t.TempDir(), WritersFirst: ranked, Args: []string{"-test.run=" + only(t)}}
	var s store.Store
	open := func() *lockdir.Locker {
		if s == nil || c.AcrossProcesses {
			s = c.open(t, st.child.Dir)
		}
		return lockdir.New(s, st.child.Options()...)
	}
	st.local = open()
	st.store = s
	st.offers = claimOffers(t, s)
	switch r {
	case oneLocker:
		st.parties = append(st.parties, testproc.Local(st.running, st.local))
	case severalLockers:
		for range parties {
			st.parties = append(st.parties, testproc.Local(st.running, open()))
		}
	case processes:
		for range parties {
			st.parties = append(st.parties, testproc.Start(st.running, st.child))
		}
		st.offers |= children
	}
	if !c.Unordered {
		st.offers |= order | writersFirst
	}
	if _, ok := s.(store.Breaker); ok {
		st.offers |= breaking
	}
	return st
}

func (c Config) open(t *testing.T, dir string) store.Store {
	s, err := c.Open(dir)
	if err != nil {
		t.Fatalf("opening the store: %v", err)
	}
	if closer, ok := s.(io.Closer); ok {
		t.Cleanup(func() {
			if err := closer.Close(); err != nil {
				t.Errorf("closing the store: %v", err)
			}
		})
	}
	return s
}

func (c Config) openInChild(child testproc.Config) (*lockdir.Locker, error) {
	s, err := c.Open(child.Dir)
	if err != nil {
		return nil, err
	}
	return lockdir.New(s, child.Options()...), nil
}

// only returns the -test.run pattern that selects t alone.
func only(t *testing.T) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
}
