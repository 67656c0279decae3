package fsx_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/leak"
)

func TestMain(m *testing.M) { leak.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failsWith(t *testing.T, want, err error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

// keeper returns a function that checks the opening of a directory, and closes it
// when the test ends.
func keeper(t *testing.T) func(*fsx.Dir, error) *fsx.Dir {
	return func(d *fsx.Dir, err error) *fsx.Dir {
		t.Helper()
		must(t, err)
		t.Cleanup(func() { must(t, d.Close()) })
		return d
	}
}

func newDir(t *testing.T) *fsx.Dir {
	t.Helper()
	path, err := fsx.Resolve(t.TempDir())
	must(t, err)
	return keeper(t)(fsx.OpenDir(path))
}

func holds(t *testing.T, d *fsx.Dir, want ...string) {
	t.Helper()
	names, err := d.List()
	slices.Sort(names)
	if err != nil || !slices.Equal(names, want) {
		t.Errorf("%s holds %q, %v; want %q", d.Path(), names, err, want)
	}
}

func reads(t *testing.T, d *fsx.Dir, name, want string) {
	t.Helper()
	if got, err := d.ReadFile(name, 1<<20); string(got) != want || err != nil {
		t.Errorf("%s reads %.40q, %v; want %.40q", name, got, err, want)
	}
}

func openFile(t *testing.T, d *fsx.Dir, name string) *os.File {
	t.Helper()
	f, err := d.Open(name, os.O_RDWR)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() }) // the test may have
	return f
}
