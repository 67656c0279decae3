//go:build !linux || lockdir_portable

package marks

import (
	"sync/atomic"
	"time"
)

// CanSleep says that this system can sleep on a word that processes share.
const CanSleep = false

func futexWait(*atomic.Uint32, uint32, time.Duration) {}
func futexWake(*atomic.Uint32)                        {}
