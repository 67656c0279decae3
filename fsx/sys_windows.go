package fsx

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
	"unsafe"

	"github.com/natefinch/atomic"
	"golang.org/x/sys/windows"
)

type handle = windows.Handle

const (
	noHandle     handle = 0
	errLinkLimit        = windows.ERROR_TOO_MANY_LINKS
)

// persist repeats a call for a while if somebody is in its way: a reader or a virus
// scanner that shares too little, or a remover that has not finished.
func persist(call func() error) error {
	return repeatOn(call, windows.ERROR_SHARING_VIOLATION, windows.ERROR_DELETE_PENDING)
}

// repeatOn repeats a call for a while, for as long as it fails in one of the given ways.
func repeatOn(call func() error, obstacles ...error) error {
	const patience, longestPause = 2 * time.Second, 50 * time.Millisecond
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := call()
		passing := slices.ContainsFunc(obstacles, func(obstacle error) bool { return errors.Is(err, obstacle) })
		if !passing || time.Since(start) > patience {
			return err
		}
		time.Sleep(pause)
	}
}

// unsupported covers the ways in which file systems refuse a request that they lack.
func unsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) ||
		errors.Is(err, windows.ERROR_INVALID_FUNCTION) || errors.Is(err, windows.ERROR_INVALID_PARAMETER)
}

func lacksLinks(err error) bool { return unsupported(err) }

func (*Dir) explainOpen(_ string, err error) error { return err }

func notDir(err error) bool {
	return errors.Is(err, windows.ERROR_DIRECTORY) || errors.Is(err, errIsLink)
}

// access has nothing to pass on: a new entry inherits its directory's access list.
type access struct{ shared bool }

func (*Dir) readAccess() error         { return nil }
func (access) giveFile(*os.File) error { return nil }
func (access) giveDir(*Dir) error      { return nil }

func (d *Dir) openDir(name string) (handle, error) {
	return d.openNoLink(name, opening{access: windows.FILE_LIST_DIRECTORY | windows.FILE_TRAVERSE, options: windows.FILE_DIRECTORY_FILE})
}

func (d *Dir) openFile(name string, flag int) (*os.File, error) {
	how := opening{access: windows.FILE_GENERIC_READ, options: windows.FILE_NON_DIRECTORY_FILE, create: flag&os.O_CREATE != 0}
	if flag&os.O_RDWR != 0 {
		how.access |= windows.FILE_GENERIC_WRITE
	}
	h, err := d.openNoLink(name, how)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(h), d.Join(name)), nil
}

func (d *Dir) close() error { return windows.CloseHandle(d.handle) }

func (d *Dir) mkdir(name string) error {
	h, err := d.open(name, opening{access: windows.FILE_LIST_DIRECTORY, options: windows.FILE_DIRECTORY_FILE, create: true})
	if errors.Is(err, windows.ERROR_FILE_NOT_FOUND) && !d.deleted() {
		return windows.ERROR_DELETE_PENDING // it is the name that is on its way out, not d
	}
	if err != nil {
		return err
	}
	return windows.CloseHandle(h)
}

func (d *Dir) rename(from, to string) error {
	h, err := d.open(from, opening{access: windows.DELETE})
	if err != nil {
		return err
	}
	return errors.Join(d.giveName(h, to, windows.FileRenameInformation), windows.CloseHandle(h))
}

func (d *Dir) link(name string, from *Dir, source string) error {
	h, err := from.open(source, opening{access: windows.FILE_WRITE_ATTRIBUTES, options: windows.FILE_NON_DIRECTORY_FILE})
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	err = d.giveName(h, name, fileLinkInformation)
	if errors.Is(err, fs.ErrPermission) {
		// That is also the answer if the source was removed after it was opened.
		if _, gone := from.stat(source); errors.Is(gone, fs.ErrNotExist) {
			return gone
		}
	}
	return err
}

func (d *Dir) touch(name string) error {
	h, err := d.open(name, opening{access: windows.FILE_WRITE_ATTRIBUTES})
	if err != nil {
		return err
	}
	now := windows.NsecToFiletime(time.Now().UnixNano())
	return errors.Join(windows.SetFileTime(h, nil, &now, &now), windows.CloseHandle(h))
}

// keepFromCleaners has nothing to do, as no cleaner of Windows looks for a lock.
func (*Dir) keepFromCleaners() error { return nil }

// replaceFile also outlasts a denial of access, which is how MoveFileEx reports that
// somebody, such as a virus scanner, has the old file open.
func replaceFile(source, path string) error {
	return repeatOn(func() error { return atomic.ReplaceFile(source, path) }, windows.ERROR_ACCESS_DENIED)
}

func (d *Dir) stat(name string) (Info, error) {
	if name == "." && d.handle != noHandle {
		return infoOf(d.handle)
	}
	h, err := d.open(name, opening{})
	if err != nil {
		return Info{}, err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // only read
	return infoOf(h)
}

func fstat(f *os.File) (Info, error) { return infoOf(handle(f.Fd())) }

func infoOf(h handle) (Info, error) {
	var st windows.ByHandleFileInformation
	err := windows.GetFileInformationByHandle(h, &st)
	written := time.Unix(0, st.LastWriteTime.Nanoseconds())
	return Info{
		ID:       FileID{uint64(st.VolumeSerialNumber), uint64(st.FileIndexHigh)<<32 | uint64(st.FileIndexLow), longNumber(h)},
		Links:    int(st.NumberOfLinks),
		Size:     int64(st.FileSizeHigh)<<32 | int64(st.FileSizeLow),
		Modified: written,
		Changed:  written,
	}, err
}

// longNumber returns a file's 128-bit number, or zero on a file system that has none.
func longNumber(h handle) [2]uint64 {
	var info struct { // FILE_ID_INFO
		volume uint64
		number [2]uint64
	}
	if windows.GetFileInformationByHandleEx(h, windows.FileIdInfo, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info))) != nil {
		return [2]uint64{}
	}
	return info.number
}

// syncDir has nothing to do. NTFS logs changes to names in order, and syncing a
// file writes that log.
func syncDir(string, bool) error { return nil }

// lockedByte lies far past the end of any file, because nobody else can read a
// byte that is locked.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

func lock(f *os.File, exclusive bool) error {
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(handle(f.Fd()), flags, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func unlock(f *os.File) error {
	err := windows.UnlockFileEx(handle(f.Fd()), 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_NOT_LOCKED) {
		return nil
	}
	return err
}

// duplicate cannot work: the lock belongs to the process that took it.
func duplicate(*os.File) (*os.File, error) { return nil, errors.ErrUnsupported }

func mmap(f *os.File, size int) ([]byte, error) {
	section, err := windows.CreateFileMapping(handle(f.Fd()), nil, windows.PAGE_READWRITE, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(section) //nolint:errcheck // the view keeps it
	view, err := windows.MapViewOfFile(section, windows.FILE_MAP_WRITE, 0, 0, uintptr(size))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, view)), size), nil
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
func msync(b []byte) error     { return windows.FlushViewOfFile(address(b), uintptr(len(b))) }
func munmap(b []byte) error    { return windows.UnmapViewOfFile(address(b)) }
