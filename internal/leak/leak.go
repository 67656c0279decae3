// Package leak fails a package's tests if they leave a goroutine or a descriptor.
package leak

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

// Main is the last call of a TestMain. It runs the tests, and exits.
func Main(m *testing.M) {
	before := descriptors()
	code := m.Run()
	// Fuzzing leaves a signal handler of the testing package.
	if code == 0 && flag.Lookup("test.fuzz").Value.String() == "" {
		err := goleak.Find()
		left := slices.DeleteFunc(descriptors(), func(open string) bool { return slices.Contains(before, open) })
		if err != nil || len(left) > 0 {
			fmt.Fprintf(os.Stderr, "leaked descriptors: %q\nleaked goroutines: %v\n", left, err)
			code = 1
		}
	}
	os.Exit(code)
}

// descriptors lists what this process has open, where /proc says, but for what
// the Go runtime opens for itself.
func descriptors() (open []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil && !strings.HasPrefix(target, "anon_inode:[event") {
			open = append(open, target)
		}
	}
	return open
}
