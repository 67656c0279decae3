package once_test

import (
	"context"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

// A rename shows the new name before it closes its handle, and until then the file
// cannot be opened the usual way.
func TestFileReturnsOnlyOnceTheRenameHasLetGo(t *testing.T) {
	for _, whileBuilding := range []bool{false, true} {
		s := newSite(t)
		rival := func() {
			s.want(os.WriteFile(s.path, []byte("first"), 0o600), nil)
			renaming, err := windows.CreateFile(windows.StringToUTF16Ptr(s.path), windows.DELETE,
				windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE, nil, windows.OPEN_EXISTING, 0, 0)
			s.want(err, nil)
			time.AfterFunc(100*time.Millisecond, func() { _ = windows.CloseHandle(renaming) })
		}
		if !whileBuilding {
			rival()
		}
		s.want(s.file(func(context.Context, *os.File) error { rival(); return nil }), nil)
		s.wantContent("first")
	}
}
