package format

import (
	"os"

	"golang.org/x/sys/windows"
)

// The locked byte is part of the format, so this does not go through fsx.
func lockRecord(f *os.File) error {
	const how = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	return windows.LockFileEx(windows.Handle(f.Fd()), how, 0, 1, 0, &windows.Overlapped{OffsetHigh: 1 << 30})
}
