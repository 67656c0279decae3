package main

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// processes lists what runs, leaving out zombies. It is empty if /proc is missing,
// or is that of another PID namespace.
func processes() map[int]process {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	const state, parent, start = 0, 1, 19 // fields of stat, counted from after the name
	all := map[int]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // empty if it has just ended
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > start && fields[state] != "Z" {
			parentPID, _ := strconv.Atoi(fields[parent])
			all[pid] = process{parentPID, fields[start]}
		}
	}
	return all
}
