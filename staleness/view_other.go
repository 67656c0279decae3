//go:build !linux

package staleness

import "os"

func addView(*os.File) (int, error)    { return 0, nil }
func checkView(*os.File, string) error { return nil }
