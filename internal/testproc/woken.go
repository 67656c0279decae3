package testproc

import (
	"testing"
	"time"
)

// Woken returns at the next send on c, and fails the test if none comes.
func Woken(t testing.TB, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(Patience):
		t.Fatal("the sleeper was not woken")
	}
}
