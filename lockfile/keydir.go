package lockfile

import (
	"errors"
	"slices"

	"github.com/lockdir/lockdir/fsx"
)

const (
	// keptKeys is how many key directories a home keeps open, and in existence:
	// making and removing one costs several times a whole lease.
	keptKeys = 100
	// sweepEvery is how many key directories are opened between two sweeps.
	sweepEvery = 256
)

// keyDir is a key's open directory. One claim at a time borrows it.
type keyDir struct {
	*fsx.Dir
	name  string
	id    fsx.FileID
	calm  bool   // the last claim here met nobody
	stall *stall // see [Claim.Due]
}

func (d *keyDir) inPlace() error { return inPlace(fsx.Names(d.Path(), d.id)) }

// find needs h.mu.
func (h *home) find(name string) int {
	for i, dir := range slices.Backward(h.kept) {
		if dir.name == name {
			return i
		}
	}
	return -1
}

func (h *home) keeps(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.find(name) >= 0
}

// borrow returns a key's directory, which it creates if need be.
func (h *home) borrow(name string) (*keyDir, error) {
	h.mu.Lock()
	if i := h.find(name); i >= 0 {
		dir := h.kept[i]
		h.kept = slices.Delete(h.kept, i, i+1)
		h.mu.Unlock()
		return dir, nil
	}
	h.opened++
	due := h.opened%sweepEvery == 0
	h.mu.Unlock()
	if due {
		h.sweep()
	}
	dir, err := h.keys.MakeSub(name)
	if err != nil {
		return nil, err
	}
	info, err := dir.Stat(".")
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return &keyDir{Dir: dir, name: name, id: info.ID}, nil
}

func (h *home) giveBack(dir *keyDir) {
	h.mu.Lock()
	if h.find(dir.name) >= 0 {
		h.mu.Unlock()
		_ = dir.Close() // another claim opened it meanwhile
		return
	}
	var oldest *keyDir
	if len(h.kept) == keptKeys {
		oldest = h.kept[0]
		h.kept = slices.Delete(h.kept, 0, 1)
	}
	h.kept = append(h.kept, dir)
	h.mu.Unlock()
	if oldest != nil {
		h.drop(oldest)
	}
}

// drop closes a key's directory and removes it if it is empty, which is always
// safe: whoever has it open fails to create a file in it, and opens it again.
func (h *home) drop(dir *keyDir) {
	_ = dir.Close()
	_ = h.keys.RemoveDir(dir.name)
}
