// Package interleave tests the promises under schedules that real processes
// would take years to meet. It holds only tests.
//
// A few contenders, each with a store of its own and up to three goroutines, run the
// real code in a real directory. One may know nothing of marks and bells. Each goroutine
// stops before every operation on a file or on the marks file's mapping, and a seeded
// scheduler chooses who goes on. It also kills and freezes contenders, cancels their
// requests, drops their events, lets the directory change during a listing, makes the
// mapping fault, replaces the marks file and deletes lock files. The clock is that of
// package synctest, so a seed replays its run exactly.
//
//	go test ./internal/proof/interleave                      # a quick set of seeds
//	go test ./internal/proof/interleave -interleave.for 5m   # random seeds
//	go test ./internal/proof/interleave -interleave.seed 42  # one run again
package interleave
