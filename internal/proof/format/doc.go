// Package format has only tests. They keep a directory that was written in format 1,
// which every later version must open, and check that a newer format is refused.
//
// On Linux, where the git history has it, they also build the released commit and run
// it beside this code in one directory.
package format
