package fence_test

import (
	"testing"

	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestMain(m *testing.M) {
	testproc.Main()
	leak.Main(m)
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
