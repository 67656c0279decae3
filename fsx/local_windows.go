package fsx

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

func (d *Dir) networkKind() (string, error) {
	const share = "a network share"
	path, err := filepath.Abs(d.path)
	if err != nil {
		return "", err
	}
	volume := strings.ToUpper(filepath.VolumeName(path))
	if strings.HasPrefix(volume, `\\?\UNC`) || strings.HasPrefix(volume, `\\`) && volume[2] != '?' && volume[2] != '.' {
		return share, nil
	}
	root, err := windows.UTF16PtrFromString(volume + `\`)
	if err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE {
		return share, nil
	}
	return "", err
}
