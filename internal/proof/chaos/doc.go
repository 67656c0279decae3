// Package chaos has only tests. Real processes use one directory in every mode and
// through both stores, while a seeded driver kills and stops them and they cancel
// their own requests. Kernel locks, taken inside each lease, judge the result.
// Shared memory says which work was left unfinished, and judges Abandoned.
//
// One part mixes all requests, one makes keys hot, and one fills a pool of many slots.
// In each, one process knows no marks or bells, and another's mapping of them faults.
//
// A run takes a few seconds. For a long one:
//
//	go test ./internal/proof/chaos -run TestChaos -v -timeout 1h -grants 1000000 -kills 5000
//
// The flag -seed repeats a run's choices, though not its timing.
package chaos
