package lockfile_test

import (
	"testing"

	"github.com/lockdir/lockdir/lockfile"
	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/store/storetest"
)

func TestConforms(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Config{
		Open:            func(dir string) (store.Store, error) { return lockfile.Open(dir) },
		AcrossProcesses: true,
		Unordered:       true,
	})
}
