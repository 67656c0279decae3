package mountinfo

import (
	"slices"
	"testing"
)

func TestOptionalFieldsAndDashesInPathsDoNotShiftTheType(t *testing.T) {
	got := parse(`21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
30 21 0:4 / /a\040-\040b rw - fuse.sshfs host:/a\040-\040c rw
31 21 0:47 /d /c rw master:2 shared:3 - fuse.fuse-overlayfs fuse-overlayfs rw
`)
	want := []Mount{
		{Device: "8:1", Root: "/", Point: "/", Type: "ext4"},
		{Device: "0:4", Root: "/", Point: `/a\040-\040b`, Type: "fuse.sshfs"},
		{Device: "0:47", Root: "/d", Point: "/c", Type: "fuse.fuse-overlayfs"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
