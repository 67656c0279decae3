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

// A command that was given the file may leave a server behind, with a copy of its handle.
func TestInheritedHandleDoesNotStopTheRename(t *testing.T) {
	s := newSite(t)
	var inherited windows.Handle
	defer func() { s.want(windows.CloseHandle(inherited), nil) }()
	s.want(s.file(func(ctx context.Context, f *os.File) error {
		self := windows.CurrentProcess()
		s.want(windows.DuplicateHandle(self, windows.Handle(f.Fd()), self, &inherited, 0, false, windows.DUPLICATE_SAME_ACCESS), nil)
		return writing("whole")(ctx, f)
	}), nil)
	s.wantContent("whole")
	s.wantFiles("result")
}
