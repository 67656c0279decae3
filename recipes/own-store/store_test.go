package main

import (
	"testing"

	"github.com/lockdir/lockdir/store"
	"github.com/lockdir/lockdir/store/storetest"
)

func TestTableKeepsTheContract(t *testing.T) {
	storetest.Run(t, storetest.Config{
		Open:      func(string) (store.Store, error) { return newTable(), nil },
		Unordered: true,
	})
}
