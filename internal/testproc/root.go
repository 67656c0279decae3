package testproc

import (
	"os"
	"testing"
)

// NeedRoot skips a test that makes users, namespaces or mounts, unless it runs as
// root. With CI=true it fails instead, so that a skip cannot pass for a proof.
func NeedRoot(t testing.TB) {
	t.Helper()
	switch {
	case os.Geteuid() == 0:
	case os.Getenv("CI") == "true":
		t.Fatal("this test needs root, and with CI=true it may not be skipped")
	default:
		t.Skip("needs root, to make users, namespaces or mounts")
	}
}
