//go:build !lockdir_portable

package boot

import (
	"fmt"

	"golang.org/x/sys/windows/registry"
)

// readHint joins the system's count of its boots to the time at which it wrote the
// HARDWARE key, which it builds in memory at each boot. Neither would do alone: the
// count comes back with a disk image, and the time with a clock that has no battery.
func readHint() string {
	const parameters = `SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters`
	counted, err := registry.OpenKey(registry.LOCAL_MACHINE, parameters, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer counted.Close() //nolint:errcheck // only read
	count, _, err := counted.GetIntegerValue("BootId")
	if err != nil {
		return ""
	}
	hardware, err := registry.OpenKey(registry.LOCAL_MACHINE, "HARDWARE", registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer hardware.Close() //nolint:errcheck // only read
	info, err := hardware.Stat()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d %d", count, info.ModTime().UnixNano())
}
