// Package steps tests the promises against a fault at every file operation. It
// holds only tests.
//
// A child process plays a scenario, such as a wait or a takeover. For each k, it
// is killed, frozen, given an error or robbed of the marks file at its k-th
// operation, while rivals in the test's own process carry on. Each rival asks
// whether work was abandoned, and repairs it.
//
//	go test ./internal/proof/steps                # a share of the cases
//	go test ./internal/proof/steps -steps.seed 2  # another share
//	go test ./internal/proof/steps -steps.all     # every case
package steps
