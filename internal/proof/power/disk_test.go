//go:build unix

package power

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// node is a file or a directory on a disk that promises no more than POSIX does:
// syncing a file keeps its content, and syncing a directory keeps its entries.
// Whatever else it has been since may be what is found after power loss, each entry
// and each word by itself.
type node struct {
	file *os.File // kept open, so that its inode number is not used again
	info os.FileInfo

	// Each has the synced state first, and the latest last.
	contents [][]byte
	entries  map[string][]*node // nil for a missing entry
}

// disk follows a directory tree.
type disk struct {
	t     *testing.T
	top   string
	nodes []*node
}

// newDisk takes all that is under top as synced.
func newDisk(t *testing.T, top string) *disk {
	d := &disk{t: t, top: top}
	d.scan(top)
	for _, n := range d.nodes {
		n.sync()
	}
	return d
}

// scan notes the present state of path and of all under it.
func (d *disk) scan(path string) *node {
	info, err := os.Lstat(path)
	must(d.t, err)
	i := slices.IndexFunc(d.nodes, func(n *node) bool { return os.SameFile(n.info, info) })
	if i < 0 {
		f, err := os.Open(path)
		must(d.t, err)
		d.t.Cleanup(func() { must(d.t, f.Close()) })
		i, d.nodes = len(d.nodes), append(d.nodes, &node{f, info, [][]byte{nil}, map[string][]*node{}})
	}
	n := d.nodes[i]
	if !info.IsDir() {
		content, err := io.ReadAll(io.NewSectionReader(n.file, 0, info.Size()))
		must(d.t, err)
		n.contents = slices.CompactFunc(append(n.contents, content), bytes.Equal)
		return n
	}
	entries, err := os.ReadDir(path)
	must(d.t, err)
	now := map[string]*node{}
	for _, e := range entries {
		now[e.Name()] = d.scan(filepath.Join(path, e.Name()))
		if n.entries[e.Name()] == nil {
			n.entries[e.Name()] = []*node{nil}
		}
	}
	for name, states := range n.entries {
		n.entries[name] = slices.Compact(append(states, now[name]))
	}
	return n
}

func (n *node) sync() {
	n.contents = n.contents[len(n.contents)-1:]
	for name, states := range n.entries {
		n.entries[name] = states[len(states)-1:]
	}
}

// image is what a disk holds after power loss: content by path, and nil for a
// directory.
type image map[string][]byte

// survival chooses one of n states, of which the first is the synced one.
type survival func(n int) int

func nothingUnsynced(int) int { return 0 }
func everything(n int) int    { return n - 1 }

// someOf leans towards the latest state, or few deep files would ever survive.
func someOf(random *rand.Rand) survival {
	return func(n int) int { return min(random.IntN(n+n/2), n-1) }
}

func (d *disk) cut(survives survival) image {
	img := image{}
	img.add(".", d.nodes[0], survives)
	return img
}

func (img image) add(path string, n *node, survives survival) {
	if n.info.IsDir() {
		img[path] = nil
		for _, name := range slices.Sorted(maps.Keys(n.entries)) {
			if child := n.entries[name][survives(len(n.entries[name]))]; child != nil {
				img.add(filepath.Join(path, name), child, survives)
			}
		}
		return
	}
	const word = 8
	content := make([]byte, len(n.contents[survives(len(n.contents))]))
	for at := 0; at < len(content); at += word {
		// Where that state was shorter, the zeros stay.
		if state := n.contents[survives(len(n.contents))]; at < len(state) {
			copy(content[at:min(at+word, len(content))], state[at:])
		}
	}
	img[path] = content
}

// restore makes top hold img. A file that is there already keeps its inode, as it
// would across a reboot: the counter must not be able to take it for a copy.
func (img image) restore(t *testing.T, top string) {
	must(t, filepath.WalkDir(top, func(path string, e os.DirEntry, err error) error {
		if name, _ := filepath.Rel(top, path); err == nil && !img.has(name) {
			err = os.RemoveAll(path)
			if err == nil && e.IsDir() {
				return filepath.SkipDir
			}
		}
		return err
	}))
	for _, name := range slices.Sorted(maps.Keys(img)) {
		if path := filepath.Join(top, name); img[name] == nil {
			must(t, os.MkdirAll(path, 0o700))
		} else {
			must(t, os.WriteFile(path, img[name], 0o600))
		}
	}
}

func (img image) has(name string) bool {
	_, ok := img[name]
	return ok
}
