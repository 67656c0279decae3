package lockdir_test

import (
	"testing"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestMain(m *testing.M) {
	testproc.Main()
	leak.Main(m)
}

// open returns a Locker that is closed when the test ends.
func open(t testing.TB, dir string, opts ...lockdir.LockerOption) *lockdir.Locker {
	t.Helper()
	locks, err := lockdir.Open(dir, opts...)
	must(t, err)
	t.Cleanup(func() { must(t, locks.Close()) })
	return locks
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
