package fsx

import "golang.org/x/sys/unix"

// errSymlink is how NetBSD refuses to open a symbolic link, where POSIX has ELOOP.
const errSymlink = unix.EFTYPE
