package ticketqueue_test

import (
	"testing"

	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/store/storetest"
	"github.com/lockdir/lockdir/ticketqueue"
)

func TestConforms(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Config{
		Open:            func(dir string) (store.Store, error) { return ticketqueue.Open(dir) },
		AcrossProcesses: true,
	})
}
