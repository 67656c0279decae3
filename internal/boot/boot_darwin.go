//go:build !lockdir_portable

package boot

import "golang.org/x/sys/unix"

// read does not use kern.boottime, which moves when the clock is set.
func read() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // unreadable means unknown
	return id
}
