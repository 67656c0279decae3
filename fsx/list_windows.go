package fsx

import (
	"errors"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// listBuffer is made of words, for their alignment.
type listBuffer [2 << 10]uint64

var listBuffers = sync.Pool{New: func() any { return new(listBuffer) }}

// listed is FILE_FULL_DIR_INFO.
type listed struct {
	next   uint32
	_      [56]byte
	length uint32
	_      uint32
	name   uint16 // the first of length/2
}

// list opens the directory afresh, since Wine answers a rewound handle from a cache.
// It does without [os.File.Readdirnames], which asks about the volume every time.
func (d *Dir) list() (names []string, err error) {
	h, err := d.open(".", opening{access: windows.FILE_LIST_DIRECTORY, options: windows.FILE_DIRECTORY_FILE})
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // only read
	buf := listBuffers.Get().(*listBuffer)
	defer listBuffers.Put(buf)
	for {
		err := windows.GetFileInformationByHandleEx(h, windows.FileFullDirectoryInfo, (*byte)(unsafe.Pointer(buf)), uint32(unsafe.Sizeof(*buf)))
		// The second is for an empty root, which lacks even "." and "..".
		if errors.Is(err, windows.ERROR_NO_MORE_FILES) || errors.Is(err, windows.ERROR_FILE_NOT_FOUND) {
			return names, nil
		}
		if err != nil {
			return nil, d.explain(err)
		}
		for e := (*listed)(unsafe.Pointer(buf)); ; e = (*listed)(unsafe.Add(unsafe.Pointer(e), e.next)) {
			name := windows.UTF16ToString(unsafe.Slice(&e.name, e.length/2))
			if name != "." && name != ".." && !strings.HasPrefix(name, doomedPrefix) {
				names = append(names, name)
			}
			if e.next == 0 {
				break
			}
		}
	}
}
