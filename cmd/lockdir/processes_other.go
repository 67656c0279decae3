//go:build unix && !linux

package main

// processes lists nothing on this system, so a lost lease ends only the command
// itself.
func processes() map[int]process { return nil }
