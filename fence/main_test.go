package fence_test

import (
	"os"
	"testing"

	"github.com/lockdir/lockdir/internal/leak"
	"github.com/lockdir/lockdir/internal/testproc"
)

func TestMain(m *testing.M) {
	testproc.Main()
	if dir := os.Getenv(drawVariable); dir != "" {
		drawForever(dir)
	}
	leak.Main(m)
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
