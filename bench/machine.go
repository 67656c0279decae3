//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// place is a file system to measure on.
type place struct{ name, dir, fsType string }

// identify finds the file system's type, and refuses one that belies p's name.
func (p *place) identify() error {
	dir, err := filepath.Abs(p.dir)
	if err != nil {
		return err
	}
	p.dir = dir
	out, err := exec.Command("findmnt", "--noheadings", "--output", "FSTYPE", "--target", p.dir).Output()
	types := strings.Fields(string(out))
	if err != nil || len(types) == 0 {
		return fmt.Errorf("-%s: findmnt finds no file system at %s: %w", p.name, p.dir, err)
	}
	p.fsType = types[len(types)-1] // the last mount hides the others
	if (p.fsType == "tmpfs") != (p.name == "tmpfs") {
		return fmt.Errorf("%s is on %s: name another directory with -%s", p.dir, p.fsType, p.name)
	}
	return nil
}

func (p place) String() string {
	if p.name == p.fsType {
		return p.name
	}
	return fmt.Sprintf("%s (%s)", p.name, p.fsType)
}

func hardware() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // not every processor gives its name
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		cpu = string(m[1])
	}
	var system unix.Utsname
	var memory unix.Sysinfo_t
	check(unix.Uname(&system))
	check(unix.Sysinfo(&memory))
	return fmt.Sprintf("%s, %d cores, %.0f GiB, Linux %s, %s", cpu, runtime.NumCPU(),
		float64(memory.Totalram)*float64(memory.Unit)/(1<<30), unix.ByteSliceToString(system.Release[:]), runtime.Version())
}
