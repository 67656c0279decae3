//go:build !(freebsd || windows) || lockdir_portable

package boot

// readHint does not use the time of the boot, which is all that the other BSDs offer:
// a machine whose clock has no battery starts at the same time again and again.
func readHint() string { return "" }
