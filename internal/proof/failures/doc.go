// Package failures has only tests. They make each failure of docs/failures.md
// happen to real processes, with real users, namespaces and mounts where that
// takes them, and check what lockdir does.
package failures
