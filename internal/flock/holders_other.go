//go:build !linux

package flock

func holders(string) []int { return nil }
