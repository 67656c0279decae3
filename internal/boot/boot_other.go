//go:build !(linux || darwin) || lockdir_portable

package boot

func read() string { return "" }
