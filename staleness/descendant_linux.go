package staleness

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lockdir/lockdir/internal/filename"
	"github.com/lockdir/lockdir/internal/procstat"
)

// oldestWithLock searches /proc for those who share the kernel lock on the record at
// path. The kernel's own list of locks would name only the process that took it.
func oldestWithLock(path string) int {
	record, err := os.Lstat(path)
	if err != nil || !procstat.Usable() {
		return 0
	}
	var oldest Process
	entries, _ := os.ReadDir("/proc") // what cannot be read is not found
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !hasLock("/proc/"+entry.Name(), record) {
			continue
		}
		stat, ok := procstat.Read(pid)
		if ok && (oldest.PID == 0 || stat.Start < oldest.Start) {
			oldest = Process{PID: pid, Start: stat.Start}
		}
	}
	return oldest.PID
}

// hasLock reports whether the process with the given directory in /proc has the
// record's exclusive lock.
func hasLock(process string, record os.FileInfo) bool {
	descriptors, _ := os.ReadDir(process + "/fd")
	for _, fd := range descriptors {
		// The name comes first, since a stat of any other file could hang on a dead server.
		link := process + "/fd/" + fd.Name()
		target, _ := os.Readlink(link)
		name := strings.TrimSuffix(filepath.Base(target), " (deleted)")
		if !filename.IsOwner(name) && !strings.HasPrefix(name, filename.TempPrefix) {
			continue
		}
		file, err := os.Stat(link)
		if err != nil || !os.SameFile(file, record) {
			continue
		}
		// Somebody who only reads or probes the record has it open too.
		locks, _ := os.ReadFile(process + "/fdinfo/" + fd.Name())
		if strings.Contains(string(locks), " WRITE ") {
			return true
		}
	}
	return false
}
