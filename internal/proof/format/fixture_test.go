package format

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestMain(m *testing.M) {
	testproc.Main()
	leak.Main(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unpack makes a directory of the fixture. That is kept as one archive, since git has
// no hard links or empty directories, and its paths are too long for some checkouts.
func unpack(t *testing.T) (dir string) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/format1.txtar")
	must(t, err)
	dir = t.TempDir()
	links := map[string]string{}
	for _, f := range archive.Files {
		switch path := filepath.Join(dir, f.Name); {
		case strings.HasSuffix(f.Name, "/"):
			must(t, os.Mkdir(path, 0o700))
		case strings.HasSuffix(f.Name, ".lock"):
			links[path] = filepath.Join(dir, strings.TrimSpace(string(f.Data)))
		case f.Name == "fence":
			var data []byte
			for text := range strings.FieldsSeq(string(f.Data)) {
				word, err := strconv.ParseUint(text, 0, 64)
				must(t, err)
				data = binary.NativeEndian.AppendUint64(data, word)
			}
			must(t, os.WriteFile(path, data, 0o600))
		default:
			must(t, os.WriteFile(path, f.Data, 0o600))
		}
	}
	for path, record := range links {
		must(t, os.Link(record, path))
	}
	return dir
}

// revive takes the kernel lock on every owner record, which makes the owners alive.
func revive(t *testing.T, dir string) {
	t.Helper()
	records, err := os.ReadDir(filepath.Join(dir, "owners"))
	must(t, err)
	for _, record := range records {
		f, err := os.Open(filepath.Join(dir, "owners", record.Name()))
		must(t, err)
		t.Cleanup(func() { must(t, f.Close()) })
		must(t, lockRecord(f))
	}
}

func open(t *testing.T, dir string, opts ...lockdir.LockerOption) *lockdir.Locker {
	t.Helper()
	locks, err := lockdir.Open(dir, opts...)
	must(t, err)
	t.Cleanup(func() { must(t, locks.Close()) })
	return locks
}
