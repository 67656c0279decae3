//go:build unix && !netbsd

package fsx

import "golang.org/x/sys/unix"

// errSymlink is how FreeBSD and DragonFly refuse to open a symbolic link, where POSIX
// has ELOOP. It must not pass for [ErrTooManyLinks], which no open can mean.
const errSymlink = unix.EMLINK
