package keydir

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/staleness"
	"github.com/lockdir/lockdir/store"
)

const (
	noticeSuffix = ".waits"
	maxNotice    = 16 << 20
)

// Board shows one notice to the directory's other users, and reads theirs. A notice is the
// file owners/TIME.OWNER.waits, which lies there so that it keeps no key's directory from
// being removed. No grant rests on one, so errors only make a notice go unseen.
type Board struct {
	root    *Root
	session *session // nil unless it is open
	name    string   // of its notice, or empty
	text    []byte
}

// NewBoard returns a board that has no notice yet. One goroutine uses it, and closes it.
func (r *Root) NewBoard() *Board { return &Board{root: r} }

// Exchange makes text the board's notice, and returns the others of processes that run.
func (b *Board) Exchange(text []byte) (others [][]byte) {
	if b.session == nil || b.session.retired.Load() {
		b.Close()
		s, err := b.root.enter()
		if err != nil {
			return nil
		}
		b.session = s
	}
	owners := b.session.owners
	names, _ := listIfThere(owners)
	for _, name := range names {
		owner, ok := noticeOwner(name)
		if !ok || name == b.name || hasEnded(owners, owner) {
			continue
		}
		if text, err := owners.ReadFile(name, maxNotice); err == nil {
			others = append(others, text)
		}
	}
	if !bytes.Equal(text, b.text) || !slices.Contains(names, b.name) {
		b.replace(text)
	}
	return others
}

// replace writes the new notice before it removes the old, so that a whole one is always there.
func (b *Board) replace(text []byte) {
	old := b.name
	b.name, b.text = digits(store.Arrive())+"."+b.session.self+noticeSuffix, text
	if err := b.session.owners.Create(b.name, text); err != nil {
		b.text = nil // The next exchange tries again.
	}
	b.remove(old)
}

func (b *Board) remove(name string) {
	if name != "" {
		_ = b.session.owners.Remove(name) // If it stays, it is swept when its owner has gone.
	}
}

// Close removes the notice.
func (b *Board) Close() {
	if b.session == nil {
		return
	}
	b.remove(b.name)
	_ = b.session.leave()
	b.session, b.name, b.text = nil, "", nil
}

// noticeOwner returns the owner in a notice's name, and false for any other name.
func noticeOwner(name string) (owner string, ok bool) {
	rest, isNotice := strings.CutSuffix(name, noticeSuffix)
	_, owner, timed := cutTime(rest)
	return owner, isNotice && timed && filename.IsOwner(owner)
}

// hasEnded reports whether an owner's process waits for nothing any more. A child may still
// keep its leases.
func hasEnded(owners *fsx.Dir, owner string) bool {
	p, dead, err := staleness.Examine(owners, owner)
	return dead || errors.Is(err, fs.ErrNotExist) || p.PID != 0 && p.Find() == staleness.Ended
}

// notice removes a notice whose process has ended.
func (w *sweeper) notice(name string) (garbage bool) {
	owner, ok := noticeOwner(name)
	if !ok || !hasEnded(w.owners, owner) {
		return false
	}
	err := w.owners.Remove(name)
	w.note(err)
	return err == nil
}
