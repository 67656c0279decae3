//go:build !lockdir_portable

package boot

import (
	"os"
	"strings"
)

func read() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // unreadable means unknown
	return strings.TrimSpace(string(id))
}
