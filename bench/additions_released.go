//go:build linux && released

package main

// additions is empty, since the released commit has none of those features.
func additions() []experiment { return nil }
