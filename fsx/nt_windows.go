package fsx

import (
	"errors"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The native calls are used because only they take a name relative to an open
// directory, and tell a file that is being deleted from one that is forbidden.

const (
	shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

	errIsLink = windows.ERROR_CANT_RESOLVE_FILENAME

	// In x/sys this name has the value of FileLinkInformationEx, which older systems lack.
	fileLinkInformation = 11
)

// opening says how to open an entry.
type opening struct {
	access, options           uint32
	create, alone, overlapped bool
}

// open opens the entry itself, even if it is a link, and leaves others free to
// read, write and delete it unless how.alone is set.
func (d *Dir) open(name string, how opening) (h handle, err error) {
	attrs := windows.OBJECT_ATTRIBUTES{RootDirectory: d.handle, Attributes: windows.OBJ_CASE_INSENSITIVE}
	attrs.Length = uint32(unsafe.Sizeof(attrs))
	attrs.ObjectName, err = d.nativeName(name)
	if err != nil {
		return 0, err
	}
	share, disposition := uint32(shareAll), uint32(windows.FILE_OPEN)
	if how.alone {
		share = 0
	}
	if how.create {
		disposition = windows.FILE_CREATE
	}
	if !how.overlapped {
		how.options |= windows.FILE_SYNCHRONOUS_IO_NONALERT
	}
	err = windows.NtCreateFile(&h, how.access|windows.FILE_READ_ATTRIBUTES|windows.SYNCHRONIZE, &attrs,
		new(windows.IO_STATUS_BLOCK), nil, windows.FILE_ATTRIBUTE_NORMAL, share, disposition,
		how.options|windows.FILE_OPEN_REPARSE_POINT, 0, 0)
	return h, d.explain(err)
}

// openNoLink is open, but refuses a symbolic link or a junction.
func (d *Dir) openNoLink(name string, how opening) (handle, error) {
	const nameSurrogate = 1 << 29 // the bit of a reparse tag that means "stands for another name"
	h, err := d.open(name, how)
	if err != nil || how.create {
		return h, err
	}
	var info struct{ attributes, tag uint32 }
	err = windows.GetFileInformationByHandleEx(h, windows.FileAttributeTagInfo, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	// A file system that cannot answer has no links.
	if err == nil && info.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 && info.tag&nameSurrogate != 0 {
		return 0, errors.Join(errIsLink, windows.CloseHandle(h))
	}
	return h, nil
}

// nativeName spells an entry, or a path if d is anywhere. Native paths have no
// limit of 260 characters.
func (d *Dir) nativeName(name string) (*windows.NTUnicodeString, error) {
	if d.handle != noHandle {
		if name == "." {
			name = ""
		}
		return windows.NewNTUnicodeString(filepath.FromSlash(name))
	}
	path, err := filepath.Abs(name)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(path, `\\?\`), strings.HasPrefix(path, `\\.\`), strings.HasPrefix(path, `\??\`):
		path = path[len(`\\?\`):]
	case strings.HasPrefix(path, `\\`):
		path = "UNC" + path[1:]
	}
	return windows.NewNTUnicodeString(`\??\` + path)
}

// giveName gives the file h a name in d that must be new: instead of its own with
// FileRenameInformation, or as well with FileLinkInformation.
func (d *Dir) giveName(h handle, name string, class uint32) error {
	type request struct {
		replace uint32
		root    handle
		length  uint32
		name    [1]uint16
	}
	native, err := d.nativeName(name)
	if err != nil {
		return err
	}
	size := unsafe.Sizeof(request{}) + uintptr(native.Length)
	buf := make([]uint64, size/8+1) // words, for their alignment
	r := (*request)(unsafe.Pointer(&buf[0]))
	r.root, r.length = d.handle, uint32(native.Length)
	copy(unsafe.Slice(&r.name[0], native.Length/2), unsafe.Slice(native.Buffer, native.Length/2))
	return d.explain(setInfo(h, class, r, size))
}

func setInfo[T any](h handle, class uint32, info *T, size uintptr) error {
	return windows.NtSetInformationFile(h, new(windows.IO_STATUS_BLOCK), (*byte)(unsafe.Pointer(info)), uint32(size), class)
}

// explain turns the outcome of a call in d into an ordinary error, in which
// whatever is being deleted does not exist.
func (d *Dir) explain(err error) error {
	if status, ok := errors.AsType[windows.NTStatus](err); ok {
		if status == windows.STATUS_DELETE_PENDING || status == windows.STATUS_FILE_DELETED {
			return windows.ERROR_FILE_NOT_FOUND
		}
		err = status.Errno()
	}
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) && d.deleted() {
		return windows.ERROR_PATH_NOT_FOUND
	}
	return err
}

// deleted reports whether d has been removed since it was opened.
func (d *Dir) deleted() bool {
	var info struct {
		allocated, size    int64
		links              uint32
		pending, directory bool
	}
	err := windows.GetFileInformationByHandleEx(d.handle, windows.FileStandardInfo, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err == nil && info.pending
}
