// Package interleave tests the promises under schedules that real processes
// would take years to meet. It holds only tests.
//
// Three or four contenders, each with a store of its own, run the real code in a
// real directory. Each stops before every file operation, and a seeded scheduler
// chooses who goes on. It also kills and freezes them, cancels their requests,
// drops their events, and lets the directory change during a listing. The clock is
// that of package synctest, so a seed replays its run exactly.
//
//	go test ./internal/proof/interleave                      # a quick set of seeds
//	go test ./internal/proof/interleave -interleave.for 5m   # random seeds
//	go test ./internal/proof/interleave -interleave.seed 42  # one run again
package interleave
