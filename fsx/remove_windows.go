package fsx

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// doomedPrefix starts the name of a file that is as good as removed. Listings omit it.
const doomedPrefix = ".lockdir-gone-"

// unlink frees the name in one step, as Unix does. Windows only marks a file for
// deletion: until a handle closes, it stays in listings and its name cannot be
// used again. So the file first gets another name. It is opened to be deleted
// on close, so that a crash does not leave that name behind.
func (d *Dir) unlink(name string) error {
	h, err := d.open(name, opening{access: windows.DELETE, options: windows.FILE_NON_DIRECTORY_FILE | windows.FILE_DELETE_ON_CLOSE})
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	doomed := doomedPrefix + rand.Text()
	err = d.giveName(h, filepath.Join(filepath.Dir(name), doomed), windows.FileRenameInformation)
	if errors.Is(err, fs.ErrNotExist) {
		return err // a rival was first
	}
	if deleteNow(h) == nil {
		return nil
	}
	if err == nil {
		// Here the name lingers while the file is open; under Wine, while any
		// link to it is. That would fill the directory with released locks.
		_ = anywhere.giveName(h, filepath.Join(os.TempDir(), doomed), windows.FileRenameInformation) // fails across volumes
	}
	return err
}

// rmdir cannot rename first, as only the deletion itself proves the directory empty.
func (d *Dir) rmdir(name string) error {
	how := opening{access: windows.DELETE, options: windows.FILE_DIRECTORY_FILE}
	err := d.mark(name, how, deleteNow)
	if !unsupported(err) {
		return err
	}
	// Marked while somebody has it open, the directory could be neither used nor
	// made again. So it stays, for the last of them to remove.
	how.alone = true
	err = d.mark(name, how, deleteLater)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return windows.ERROR_BUSY
	}
	return err
}

func (d *Dir) mark(name string, how opening, mark func(handle) error) error {
	h, err := d.openNoLink(name, how)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	return d.explain(mark(h))
}

// deleteNow removes h's name when h closes. NTFS can; Wine 8 cannot.
func deleteNow(h handle) error {
	flags := uint32(windows.FILE_DISPOSITION_DELETE | windows.FILE_DISPOSITION_POSIX_SEMANTICS)
	return setInfo(h, windows.FileDispositionInformationEx, &flags, unsafe.Sizeof(flags))
}

// deleteLater removes h's name when the last handle closes.
func deleteLater(h handle) error {
	yes := true
	return setInfo(h, windows.FileDispositionInformation, &yes, unsafe.Sizeof(yes))
}
