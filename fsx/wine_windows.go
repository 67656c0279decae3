//go:build wine

package fsx

import _ "unsafe" // for go:linkname

// The wine tag is only for running the tests under Wine 8, where os.RemoveAll, and
// so every t.TempDir, fails unless the standard library deletes the old way. The
// switch is here because every test binary links this package.
//
//go:linkname deleteTheOldWay internal/syscall/windows.TestDeleteatFallback
var deleteTheOldWay bool

func init() { deleteTheOldWay = true }
