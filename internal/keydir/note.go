package keydir

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/store"
)

// note is what a file name has no room for.
type note struct {
	key, label string
	grace      time.Duration // see [store.Request]
	granted    time.Time     // zero unless the holder had to wait
	broken     bool          // a break has asked the holder to stop within its grace
}

const (
	// maxNote allows for every byte being escaped, and for the short fields.
	maxNote = 4*(store.MaxKey+store.MaxLabel) + 256

	brokenLine = "broken\n"
)

func (n note) text() []byte {
	text := fmt.Appendf(nil, "key %q\nlabel %q\n", n.key, n.label)
	if n.grace > 0 {
		text = fmt.Appendf(text, "grace %q\n", n.grace)
	}
	if !n.granted.IsZero() {
		text = fmt.Appendf(text, "granted %q\n", n.granted.UTC().Format(time.RFC3339Nano))
	}
	return text
}

// parseNote returns what it can read, since no grant rests on a note.
func parseNote(text string) (n note) {
	for line := range strings.Lines(text) {
		field, quoted, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		value, _ := strconv.Unquote(quoted)
		switch field {
		case "key":
			n.key = value
		case "label":
			n.label = value
		case "grace":
			n.grace, _ = time.ParseDuration(value)
		case "granted":
			n.granted, _ = time.Parse(time.RFC3339Nano, value)
		case "broken":
			n.broken = true
		}
	}
	return n
}

// readNote returns an empty note if name is empty.
func readNote(dir *fsx.Dir, name string) (note, error) {
	if name == "" {
		return note{}, nil
	}
	text, err := dir.ReadFile(name, maxNote)
	return parseNote(string(text)), err
}
