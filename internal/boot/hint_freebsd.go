//go:build !lockdir_portable

package boot

import (
	"encoding/hex"

	"golang.org/x/sys/unix"
)

// readHint returns the random bytes that FreeBSD 13 and later draw at each boot.
func readHint() string {
	id, _ := unix.SysctlRaw("kern.boot_id") // unreadable means unknown
	return hex.EncodeToString(id)
}
