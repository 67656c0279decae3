package store_test

import (
	"testing"

	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/store/storetest"
)

func TestMemoryConforms(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Config{Open: func(string) (store.Store, error) { return &store.Memory{}, nil }})
}
