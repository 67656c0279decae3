// Package boot tells one run of the operating system from the next.
package boot

import (
	"cmp"
	"sync"
)

// ID names the current boot, the same for every process and every release. It is
// empty where the system does not say.
var ID = sync.OnceValue(read)

// Hint is known on more systems than [ID], and promises less: two boots never share
// one, but it may change within a boot. So it can show that there was no reboot, and
// must never be used to show that a process has ended. It is empty if unknown.
var Hint = sync.OnceValue(func() string { return cmp.Or(ID(), readHint()) })
