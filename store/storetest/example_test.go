package storetest_test

import (
	"testing"

	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/store/storetest"
	"github.com/lockdir/lockdir/ticketqueue"
)

// A store whose locks reach other processes is tested across children too.
func ExampleRun() {
	// In a file of tests this is func TestMyStore(t *testing.T).
	_ = func(t *testing.T) {
		storetest.Run(t, storetest.Config{
			Open:            func(dir string) (store.Store, error) { return ticketqueue.Open(dir) },
			AcrossProcesses: true,
		})
	}
}
