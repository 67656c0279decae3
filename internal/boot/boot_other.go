//go:build !linux || lockdir_portable

package boot

func read() string { return "" }
