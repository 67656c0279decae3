// Package mountinfo reads Linux's table of a process's mounts.
package mountinfo

import (
	"os"
	"strings"
)

// Mount is one line of the table. Its paths keep the kernel's escapes, such as \040
// for a space.
type Mount struct {
	Device string // as "major:minor"
	Root   string // the directory of the file system that is mounted
	Point  string // where it is mounted
	Type   string
}

// Read returns the mounts of a process, oldest first. The pid may be "self". There
// are none if /proc does not show the process.
func Read(pid string) []Mount {
	text, _ := os.ReadFile("/proc/" + pid + "/mountinfo")
	return parse(string(text))
}

func parse(text string) []Mount {
	var mounts []Mount
	for line := range strings.Lines(text) {
		mount, system, _ := strings.Cut(line, " - ")
		kind, _, _ := strings.Cut(system, " ")
		if fields := strings.Fields(mount); len(fields) > 4 {
			mounts = append(mounts, Mount{Device: fields[2], Root: fields[3], Point: fields[4], Type: kind})
		}
	}
	return mounts
}
