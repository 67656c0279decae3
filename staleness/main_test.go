package staleness_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lockdir/lockdir/fsx"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
	"github.com/lockdir/lockdir/staleness"
)

func TestMain(m *testing.M) {
	testproc.Main()
	leak.Main(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDir(t *testing.T, path string) *fsx.Dir {
	t.Helper()
	dir, err := fsx.OpenDir(path)
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	return dir
}

// owner is a child process that has published a record.
type owner struct {
	*testproc.Proc
	dir     *fsx.Dir
	name    string
	process staleness.Process
}

func startOwner(t *testing.T, c testproc.Config) owner {
	t.Helper()
	c.Dir = t.TempDir()
	o := owner{Proc: testproc.Start(t, c)}
	o.Hold(testproc.Ask{Key: "key"})
	o.dir = openDir(t, filepath.Join(c.Dir, "owners"))
	names, err := o.dir.List()
	if err != nil || len(names) != 1 {
		t.Fatalf("the records are %q, %v", names, err)
	}
	o.name = names[0]
	o.process = examine(t, o.dir, o.name, false)
	return o
}

func examine(t *testing.T, dir *fsx.Dir, name string, wantDead bool) staleness.Process {
	t.Helper()
	p, dead, err := staleness.Examine(dir, name)
	if dead != wantDead || err != nil {
		t.Errorf("%s (%+v): dead is %v, %v; want %v", name, p, dead, err, wantDead)
	}
	return p
}

// write makes a record of p that nobody has locked.
func write(t *testing.T, dir *fsx.Dir, name string, p staleness.Process) {
	t.Helper()
	must(t, os.WriteFile(dir.Join(name), staleness.Record(p), 0o600))
}
