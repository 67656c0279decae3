//go:build !linux

package lockdir

// sandbox finds nothing: only Linux has sandboxes that redirect the private directory.
func sandbox(string) string { return "" }
