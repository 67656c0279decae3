// Package load has only tests. They check that nothing runs out or piles up with
// many waiters, keys and processes. By default the numbers are small. The full ones
// take some minutes, and log their figures:
//
//	go test ./internal/proof/load -v -timeout 1h -full
package load
