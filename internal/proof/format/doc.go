// Package format has only tests. They keep a directory that was written in format 1,
// which every later version must open, and check that a newer format is refused.
package format
