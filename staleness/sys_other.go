//go:build !(linux || darwin || windows) || lockdir_portable

package staleness

// The portable path has no PID check and no exit event: the kernel lock alone
// decides, and waiters poll.

func identify() (start uint64, namespace string) { return 0, "" }
func startOf(int) uint64                         { return 0 }
func find(int, uint64) Sighting                  { return OutOfSight }
func watchExit(int, uint64) exit                 { return nil }
