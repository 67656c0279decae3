//go:build !linux

package staleness

func oldestWithLock(string) int { return 0 }
