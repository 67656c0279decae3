// Package boot tells one run of the operating system from the next.
package boot

import "sync"

// ID names the current boot. It is empty where the system does not say.
var ID = sync.OnceValue(read)
