package fsx

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A test cannot count on a file server, so the local disk plays one.
func TestANetworkFileSystemIsRefusedByName(t *testing.T) {
	path := t.TempDir()
	var st unix.Statfs_t
	d, err := OpenDir(path)
	err = errors.Join(err, unix.Statfs(path, &st))
	if err != nil {
		t.Fatal(err)
	}
	networkKinds[uint32(st.Type)] = "TestFS"
	defer delete(networkKinds, uint32(st.Type))
	if err := errors.Join(d.CheckLocal(), d.Close()); !errors.Is(err, ErrNetwork) || !strings.Contains(err.Error(), path+" is on TestFS") {
		t.Errorf("got %v", err)
	}
}

func TestFileSystemsAreToldApartByTheirMagicNumbers(t *testing.T) {
	const ext4, tmpfs, overlay, btrfs, xfs = 0xef53, 0x01021994, 0x794c7630, 0x9123683e, 0x58465342
	for magic, want := range map[uint32]string{
		0x6969: "NFS", 0xff534d42: "CIFS", 0xfe534d42: "SMB2", 0x00c36400: "Ceph", 0x01021997: "9p",
		0x6a656a63: "a Docker Desktop bind mount", 0x786f4256: "a VirtualBox shared folder",
		0x7c7c6673: "a Parallels shared folder", 0xbacbacbc: "a VMware shared folder",
		0x47504653: "GPFS", 0x19830326: "BeeGFS", 0xaad7aaea: "PanFS", 0x564c: "NCP",
		ext4: "", tmpfs: "", overlay: "", btrfs: "", xfs: "",
	} {
		if got := networkKinds[magic]; got != want {
			t.Errorf("%#x is %q, want %q", magic, got, want)
		}
	}
}
