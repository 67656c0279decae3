//go:build unix

package testproc

import "testing"

// SkipUnderWine skips a test of something that Windows does and Wine does not.
func SkipUnderWine(testing.TB, string) {}
