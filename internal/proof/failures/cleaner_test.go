package failures

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/testproc"
)

func removeAll(paths ...string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

func (s scene) copyAside() error { return os.CopyFS(s.Dir+".copy", os.DirFS(s.Dir)) }

func (s scene) restoreCopy() error {
	return errors.Join(os.Rename(s.Dir, s.Dir+".old"), os.Rename(s.Dir+".copy", s.Dir))
}

func (s scene) skipOnWindows() {
	if runtime.GOOS == "windows" {
		s.Skip("Windows does not let go of a mapped file, or of a directory with open files")
	}
}

func TestWaitersCarryOnAfterInterference(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		do    func(scene) error
		lost  bool // the holder's lock file is no longer at its path
		slow  bool // it has steps, between which a waiter could be granted, and lose too
		inUse bool // it touches what is open
	}{
		"tickets deleted":       {do: func(s scene) error { return removeAll(s.files(".ticket")...) }},
		"owner records deleted": {do: func(s scene) error { return removeAll(s.list(s.path("owners"), "")...) }},
		"format deleted":        {do: func(s scene) error { return os.Remove(s.path("format")) }},
		"fence deleted":         {do: func(s scene) error { return os.Remove(s.path("fence")) }, inUse: true},
		// Under Wine, os.Remove would leave the name while the owner record is open.
		"lock file deleted": {do: func(s scene) error { return fsx.Remove(s.lockFile()) }, lost: true},
		"DIR deleted":       {do: func(s scene) error { return removeAll(s.Dir) }, lost: true, slow: true, inUse: true},
		"DIR moved":         {do: func(s scene) error { return os.Rename(s.Dir, s.Dir+".old") }, lost: true, inUse: true},
		"DIR replaced by a copy": {
			do:   func(s scene) error { return errors.Join(s.copyAside(), s.restoreCopy()) },
			lost: true, slow: true, inUse: true,
		},
		"key directory renamed": {
			do:   func(s scene) error { return os.Rename(s.path("keys", key), s.path("keys", "Aside")) },
			lost: true, inUse: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			if c.inUse {
				s.skipOnWindows()
			}
			holder, first, second := s.start(), s.start(), s.start()
			held := holder.Hold(exclusive)
			waiting := []*testproc.Request{s.queue(first, exclusive), s.queue(second, exclusive)}
			if c.slow {
				first.SetTrap(testproc.Trap{At: 1})
				second.SetTrap(testproc.Trap{At: 1})
			}
			s.must(c.do(s))
			first.SetTrap(testproc.Trap{})
			second.SetTrap(testproc.Trap{})

			if c.lost {
				s.is(held.Ended(), lockdir.ErrLost)
				s.is(held.Release(), lockdir.ErrLost)
			} else {
				s.awaitVerdict(first, waiting[0])
				s.awaitTicket(first, waiting[0])
				s.awaitTicket(second, waiting[1])
				s.must(held.Release())
			}
			last := s.takeTurns(held.Granted(), waiting...)
			again := holder.Hold(try)
			s.follows(again, last)
			s.busy(first)
			s.must(again.Release())
		})
	}
}

func TestTokensRiseAfterTheDirectoryIsDeleted(t *testing.T) {
	inBothStores(t, func(s scene) {
		s.skipOnWindows()
		survivor := s.start()
		var last lockdir.Token
		for _, p := range []*testproc.Proc{survivor, s.start(), survivor, survivor} {
			last = s.grants(p, last)
			s.must(removeAll(s.Dir))
		}
	})
}

func TestTokensRiseAfterAnOldCopyIsRestored(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.skipOnWindows()
	p := s.start()
	last := s.grants(p, 0)
	s.must(s.copyAside())
	last = s.grants(p, last)
	s.must(s.restoreCopy())
	s.grants(p, last)
}

// grants has p take the key a few times, with tokens that rise from last.
func (s scene) grants(p *testproc.Proc, last lockdir.Token) lockdir.Token {
	s.Helper()
	for range 3 {
		r := p.Ask(exclusive)
		last = s.follows(r, last)
		s.must(r.Release())
	}
	return last
}
