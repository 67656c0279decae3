package fsx

import (
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// realPath asks the system, because [filepath.EvalSymlinks] does not follow junctions.
func realPath(path string) (string, error) {
	native, err := anywhere.nativeName(path)
	if err != nil {
		return "", &fs.PathError{Op: "resolve", Path: path, Err: err}
	}
	h, err := windows.CreateFile(native.Buffer, 0, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return "", &fs.PathError{Op: "resolve", Path: path, Err: err}
	}
	defer windows.CloseHandle(h) //nolint:errcheck // only read
	buf := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetFinalPathNameByHandle(h, &buf[0], uint32(len(buf)), 0); err != nil {
		return filepath.EvalSymlinks(path) // some RAM disks cannot say
	}
	path = strings.TrimPrefix(windows.UTF16ToString(buf), `\\?\`)
	if share, ok := strings.CutPrefix(path, `UNC\`); ok {
		return `\\` + share, nil
	}
	return path, nil
}
