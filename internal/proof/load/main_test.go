package load

import (
	"flag"
	"testing"
	"time"

	"github.com/lockdir/lockdir"
	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

var full = flag.Bool("full", false, "run the load tests at their full sizes")

func TestMain(m *testing.M) {
	testproc.Main()
	leak.Main(m)
}

func size(small, large int) int {
	if *full {
		return large
	}
	return small
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *lockdir.Locker {
	t.Helper()
	locks, err := lockdir.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, locks.Close()) })
	return locks
}

// inParts calls step for 0 to n-1, and after each fifth of them calls check. It logs
// what a step took in each part, which shows any cost that grows.
func inParts(t *testing.T, what string, n int, step func(i int), check func()) {
	t.Helper()
	const parts = 5
	var each []time.Duration
	for part := range parts {
		from, to, begun := n*part/parts, n*(part+1)/parts, time.Now()
		for i := from; i < to; i++ {
			step(i)
		}
		each = append(each, (time.Since(begun) / time.Duration(to-from)).Round(time.Microsecond))
		check()
	}
	t.Logf("%s, %d times: %v each, by fifths", what, n, each)
}
