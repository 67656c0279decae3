package testproc

import "testing"

// SkipUnderWine skips a test of something that Windows does and Wine does not.
func SkipUnderWine(t testing.TB, because string) {
	t.Helper()
	if ntdll.NewProc("wine_get_version").Find() == nil {
		t.Skip("under Wine, " + because)
	}
}
