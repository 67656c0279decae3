package keydir

import (
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/store"
)

// Audit is Verify for a holder, and also finds the rarer ways to lose a key. It may run
// beside the release, and its answer then means nothing.
func (f *Files) Audit() error {
	if f.toldToStop() || f.LooksIdle() {
		return store.ErrLost
	}
	return f.Verify()
}

// LooksIdle reports whether a holder's lock file is marked, so that others may have taken
// the key. Only an old copy over the marks file can do that.
func (f *Files) LooksIdle() bool { return f.session.marks.Overwritten(f.mark) }

// toldToStop reports whether a break is waiting for this holder's grace to run out.
func (f *Files) toldToStop() bool {
	if f.content.grace == 0 {
		return false
	}
	// The session's own directories may be closed by now.
	dir, err := fsx.OpenDir(f.Path(""))
	if err != nil {
		return false
	}
	defer dir.Close() //nolint:errcheck // only read
	n, _ := readNote(dir, f.note)
	return n.broken
}

// alwaysAudited is how many lock files each round of audits looks at, whatever else it knows.
const alwaysAudited = 1000

// Auditor chooses the lock files that a round of audits has to look at, so that holding
// very many keys costs little. The zero value is ready for use.
//
// All of an owner's lock files are one inode, which changes if any of them is removed or
// renamed. And a key's directory cannot be moved without changing the directory of keys.
// While neither of the two changes, all the lock files are where they were.
type Auditor struct {
	offered int
	// These have what each session showed in this round, and in the two before it.
	rounds [3]map[*session]fingerprint
}

type fingerprint struct {
	record, keys fsx.Info
	links        uint64 // Windows has no change time, and a new link could hide a removal.
	failed       bool
}

// Begin starts a round.
func (a *Auditor) Begin() {
	a.offered = 0
	a.rounds = [3]map[*session]fingerprint{nil, a.rounds[0], a.rounds[1]}
}

// Suspects reports whether this round has to look at f.
func (a *Auditor) Suspects(f *Files) bool {
	a.offered++
	if a.offered <= alwaysAudited || f.content.grace > 0 {
		return true
	}
	s := f.session
	now, known := a.rounds[0][s]
	if !known {
		now = s.fingerprint()
		if a.rounds[0] == nil {
			a.rounds[0] = map[*session]fingerprint{}
		}
		a.rounds[0][s] = now
	}
	// It takes two rounds, as a file's times can be as coarse as a second.
	return now.failed || now != a.rounds[1][s] || now != a.rounds[2][s]
}

func (s *session) fingerprint() fingerprint {
	record, recordErr := fsx.Stat(s.owners.Join(s.self))
	keys, keysErr := fsx.Stat(s.keys.Path())
	return fingerprint{record: record, keys: keys, links: s.links.Load(), failed: recordErr != nil || keysErr != nil}
}
